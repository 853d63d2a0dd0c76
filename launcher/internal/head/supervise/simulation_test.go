package supervise

import (
	"container/heap"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

var (
	schedules = flag.Int("schedules", 10000, "how many seeded schedules to simulate")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first")
)

// TestSimulation runs jobs against model agents, with faults at random moments.
func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for i := range uint64(*schedules) {
		seed := *firstSeed + i
		s := newSimulation(seed)
		if err := s.run(); err != nil {
			s = newSimulation(seed)
			s.trace = new(strings.Builder)
			_ = s.run()
			t.Fatalf("-seed %d: %v\n%+v\n%s", seed, err, s.config, s.trace)
		}
		outcome := s.job.Outcome()
		seen[fmt.Sprint("code ", outcome.Code())]++
		seen[fmt.Sprint("attempts ", outcome.Attempts)]++
		seen[fmt.Sprint("cut ", outcome.OutputCut)]++
	}
	t.Log(seen)
	for _, kind := range []string{"code 0", "code 1", "code 2", "code 124", "code 125", "code 127", "code 130", "code 141", "code 143", "attempts 0", "attempts 3", "cut true"} {
		if *schedules >= 1000 && seen[kind] == 0 {
			t.Errorf("no schedule ended with %s", kind)
		}
	}
}

const (
	pingInterval = time.Second
	// lastResort is when a job that may rightly run for ever is sent TERM.
	lastResort = 2 * time.Minute
	never      = time.Hour
)

// simulation stands in for the driver and the world behind it.
type simulation struct {
	random *rand.Rand
	config Config
	job    *Job
	judge  *judge
	trace  *strings.Builder

	now    time.Duration
	agenda agenda
	err    error

	nodeOf []int
	agents []*modelAgent
	timers [NumTimers]int // how often each has been set

	readerStalls, readerResumes time.Duration
	unread                      bool // the launcher holds output
	lastOutput                  time.Duration
	hungUp                      bool
}

func newSimulation(seed uint64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), readerStalls: never, readerResumes: never}
	nodes := 1 + s.random.IntN(4)
	s.config = Config{
		HostsKnown: true, UnderScheduler: s.chance(3), KeepGoing: s.chance(4), Grace: s.within(3 * time.Second),
		NodeTimeout: 3 * pingInterval, SilentTicks: 3,
	}
	s.config.PlanEarly = nodes == 1 && !s.config.UnderScheduler && s.chance(2)
	if s.chance(3) {
		s.config.MaxRestarts = 1 + s.random.IntN(2)
	}
	if s.chance(4) {
		s.config.TimeLimit = 1 + s.moment()
	}
	if s.chance(4) {
		s.config.HangTimeout = 1 + s.moment()
	}
	for node := range nodes {
		s.config.Hosts = append(s.config.Hosts, fmt.Sprint("n", node))
		s.agents = append(s.agents, &modelAgent{simulation: s, node: node})
	}
	for id := range nodes + s.random.IntN(6) {
		s.nodeOf = append(s.nodeOf, id%nodes)
	}
	s.job, s.judge = New(s.config), newJudge(s.config, s.nodeOf)
	return s
}

func (s *simulation) chance(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

func (s *simulation) within(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

// moment is on one of several scales, so that faults also fall close together.
func (s *simulation) moment() time.Duration {
	return s.within([]time.Duration{20 * time.Millisecond, 300 * time.Millisecond, 3 * time.Second, 8 * time.Second}[s.random.IntN(4)])
}

func (s *simulation) latency() time.Duration { return s.within(10 * time.Millisecond) }

func (s *simulation) failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *simulation) run() error {
	s.feed(Begin{})
	s.scheduleFaults()
	for _, agent := range s.agents {
		agent.boot()
	}
	s.after(pingInterval, s.tick)
	s.after(lastResort, func() {
		if !s.mayRunForEver() {
			s.failf("the job hangs")
		}
		s.feed(Signalled{syscall.SIGTERM})
	})
	for !s.job.Finished() && s.err == nil {
		next := heap.Pop(&s.agenda).(appointment)
		if s.now = next.at; s.now > lastResort+30*time.Second {
			s.failf("the job hangs after TERM")
		}
		next.do()
	}
	return errors.Join(s.err, s.judge.check(s.job.Outcome()), s.checkOutput())
}

func (s *simulation) scheduleFaults() {
	for s.chance(4) {
		signal := []syscall.Signal{syscall.SIGINT, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1}[s.random.IntN(4)]
		s.feedAfter(s.moment(), Signalled{signal})
	}
	if s.chance(8) {
		stop := s.moment()
		s.feedAfter(stop, Signalled{syscall.SIGTSTP})
		s.feedAfter(stop+1+s.moment(), Signalled{syscall.SIGCONT})
	}
	if s.chance(20) {
		s.feedAfter(s.moment(), Cancelled{errors.New("cancelled")})
	}
	if s.chance(3) {
		if s.readerStalls = s.moment(); s.chance(2) {
			s.readerResumes = s.readerStalls + 2*s.moment()
		}
	}
}

// mayRunForEver reports whether the job waits for something that the user has
// set no limit on: a locale that does not end, a reader, or a queue.
func (s *simulation) mayRunForEver() bool {
	if s.judge.interrupted {
		return false
	}
	if s.readerIsStalled() {
		return true
	}
	if s.judge.ending || s.config.TimeLimit > 0 && s.judge.attempts > 0 || s.config.HangTimeout > 0 && s.judge.attempts > 0 {
		return false
	}
	connected := 0
	for _, agent := range s.agents {
		if agent.connected {
			connected++
		}
		if agent.hasEndlessLocale() {
			return true
		}
	}
	return connected == 0
}

func (s *simulation) checkOutput() error {
	dropped := s.unread && s.readerIsStalled()
	for _, agent := range s.agents {
		dropped = dropped || agent.owesOutput
	}
	if outcome := s.job.Outcome(); dropped && (!outcome.OutputCut || !s.judge.toldOfLoss) {
		return fmt.Errorf("output was dropped; OutputCut is %v, and the user was told: %v", outcome.OutputCut, s.judge.toldOfLoss)
	} else if dropped && outcome.Cause == nil {
		return errors.New("output was dropped, and the job succeeded")
	}
	return nil
}

func (s *simulation) readerIsStalled() bool {
	return s.readerStalls <= s.now && s.now < s.readerResumes
}

// whenRead runs do once the reader is taking output.
func (s *simulation) whenRead(do func()) {
	if s.readerIsStalled() {
		s.after(s.readerResumes-s.now, do)
	} else {
		do()
	}
}

func (s *simulation) tick() {
	heard := make([]bool, len(s.agents))
	for node, agent := range s.agents {
		heard[node] = agent.connected && !agent.dead
	}
	s.feed(Tick{heard})
	s.after(pingInterval, s.tick)
}

func (s *simulation) feedAfter(delay time.Duration, event Event) {
	s.after(delay, func() { s.feed(event) })
}

func (s *simulation) feed(event Event) {
	if s.trace != nil {
		fmt.Fprintf(s.trace, "%12v %s\n", s.now, describe(event))
	}
	s.judge.see(event)
	for _, effect := range s.job.Step(event) {
		if s.trace != nil {
			fmt.Fprintf(s.trace, "%12s -> %s\n", "", describe(effect))
		}
		s.judge.seeEffect(effect)
		s.apply(effect)
	}
}

func (s *simulation) apply(effect Effect) {
	switch e := effect.(type) {
	case Prepare:
		s.agents[e.Node].deliver(&wire.Prepare{})
	case Plan:
		s.plan()
	case Start:
		s.lastOutput = s.now
		for _, agent := range s.agents {
			if agent.attempt != nil {
				s.failf("attempt %d starts while node %d still runs the last", e.Attempt, agent.node)
			}
			agent.deliver(&wire.Start{})
		}
	case Send:
		for _, node := range e.Nodes {
			s.agents[node].deliver(e.Messages...)
		}
	case SetTimer:
		s.timers[e.Timer]++
		setting := s.timers[e.Timer]
		s.after(e.After, func() {
			if s.timers[e.Timer] == setting {
				s.feed(TimerFired{e.Timer})
			}
		})
	case MeasureSilence:
		silence := s.now - s.lastOutput
		s.feedAfter(s.latency(), SilenceMeasured{silence})
	case Inspect:
		s.feedAfter(s.within(2*time.Second), Inspected{})
	case FlushStreams:
		s.flushStreams()
	case FlushMessages:
		if s.chance(4) { // stderr leads to the same reader
			s.whenRead(func() { s.feedAfter(s.latency(), MessagesFlushed{}) })
		} else {
			s.feedAfter(s.latency(), MessagesFlushed{})
		}
	case CloseTransport:
		s.closeTransport(e.Clean)
	case HurryTransport:
		if !s.hungUp {
			s.failf("the transport is hurried before it is closed")
		}
		s.feedAfter(s.latency(), TransportClosed{})
	}
}

func (s *simulation) plan() {
	if s.chance(30) {
		s.feedAfter(s.moment(), Planned{Err: errors.New("an impossible plan")})
		return
	}
	s.after(s.moment()/8, func() {
		s.feed(Planned{NodeOf: s.nodeOf})
		if s.chance(15) {
			s.feedAfter(s.moment(), OutputFailed{[]error{syscall.EPIPE, syscall.ENOSPC}[s.random.IntN(2)]})
		}
	})
}

func (s *simulation) flushStreams() {
	flushed := func() {
		s.unread = false
		s.feedAfter(s.latency(), StreamsFlushed{})
	}
	if s.unread {
		s.whenRead(flushed)
	} else {
		flushed()
	}
}

func (s *simulation) closeTransport(clean bool) {
	if s.hungUp {
		s.failf("the transport is closed twice")
	}
	s.hungUp = true
	for _, agent := range s.agents {
		if clean && agent.hasProcesses() {
			s.failf("the end is called clean, but node %d has processes", agent.node)
		}
	}
	s.feedAfter(s.moment(), TransportClosed{})
}

func (s *simulation) after(delay time.Duration, do func()) {
	s.agenda.made++
	heap.Push(&s.agenda, appointment{at: s.now + delay, order: s.agenda.made, do: do})
}

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

// agenda is a heap of appointments.
type agenda struct {
	items []appointment
	made  int
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }
func (a *agenda) Push(x any)    { a.items = append(a.items, x.(appointment)) }

func (a *agenda) Less(i, j int) bool {
	return a.items[i].at < a.items[j].at || a.items[i].at == a.items[j].at && a.items[i].order < a.items[j].order
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items = a.items[:len(a.items)-1]
	return last
}

// describe shows an event or an effect, with any messages in it.
func describe[T any](thing T) string {
	switch x := any(thing).(type) {
	case Received:
		return fmt.Sprintf("node %d: %T%+[2]v", x.Node, x.Message)
	case Send:
		return fmt.Sprintf("to %v: %T%+[2]v", x.Nodes, x.Messages[0])
	}
	return strings.TrimPrefix(fmt.Sprintf("%T%+[1]v", thing), "supervise.")
}
