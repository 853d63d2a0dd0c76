package launcher

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/output"
	"github.com/golaunch/golaunch/launcher/internal/pmi"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/transport"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Run launches the job and waits until nothing of it is left.
func (j *Job) Run() int {
	log := j.newLog()
	if err := j.checkRunnable(); err != nil {
		return log.conclude(err)
	}
	s, err := j.findSite(log, false)
	if err != nil {
		return log.conclude(err)
	}
	return newSession(j, s, log).run()
}

func (j *Job) checkRunnable() error {
	if len(j.Args) == 0 {
		return errors.New("no program is given; write golaunch -nl 8 ./app, or see --help")
	}
	if !proc.Supported {
		return errors.New("locales can be started only on Linux; here, use --dry-run with --topology")
	}
	return nil
}

// session is a job in progress. One goroutine owns it and never blocks on a
// node or on output, so a signal always gets through.
type session struct {
	job        *Job
	site       *site
	log        *logger
	surveyOnly bool // stop once the nodes have answered

	events  chan event
	signals chan os.Signal
	over    chan struct{} // closed when events is no longer read

	nodes     []node
	connected int
	answers   []*wire.Ready
	answered  int
	busy      int  // connected nodes that may still have processes
	talking   int  // connected nodes that may still send output
	unclean   bool // a node was given up while it may have had processes

	prepare wire.Prepare
	survey  *survey
	layout  *layout
	output  *output.Output
	stdin   *wire.Window

	exited  int
	barrier *pmi.Barrier
	values  wire.Frames // PMI values put since the last barrier

	verdict
	timeLimit <-chan time.Time
}

func newSession(j *Job, s *site, log *logger) *session {
	return &session{
		job: j, site: s, log: log,
		events: make(chan event, 64), signals: make(chan os.Signal, 16), over: make(chan struct{}),
		nodes: make([]node, len(s.hosts)), answers: make([]*wire.Ready, len(s.hosts)),
	}
}

func (s *session) run() int {
	if err := s.describeJob(); err != nil {
		return s.log.conclude(err)
	}
	if err := s.site.transport.Start(func(arrival transport.Arrival) { s.post(event{node: arrival.Node, arrival: &arrival}) }); err != nil {
		return s.log.conclude(exit.Errorf(exit.Broken, "%v", err))
	}
	if s.site.method == Local {
		s.startHere()
	}
	s.catchSignals()
	if s.surveyOnly {
		defer signal.Stop(s.signals)
	}
	s.supervise()
	close(s.over)
	s.finish()
	return s.code
}

func (s *session) catchSignals() {
	signal.Notify(s.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(s.signals, syscall.SIGHUP)
	}
}

// post hands an event to the session's goroutine.
func (s *session) post(e event) {
	select {
	case s.events <- e:
	case <-s.over:
	}
}

// supervise runs until every node is done or lost.
func (s *session) supervise() {
	ticker := time.NewTicker(s.job.nodeTimeout() / wire.PingsPerTimeout)
	defer ticker.Stop()
	slow := time.After(slowStart)
	for !s.ending || s.talking > 0 {
		select {
		case e := <-s.events:
			s.handle(e)
		case received := <-s.signals:
			s.signalled(received.(syscall.Signal))
		case err := <-s.outputFailures():
			s.outputFailed(err)
		case <-s.timeLimit:
			s.timeIsUp()
		case <-ticker.C:
			s.checkPulses()
		case <-slow:
			s.sayWhoIsAwaited()
		case <-s.reportsDue:
			s.report()
		case <-s.giveUp:
			s.abandoned, s.unclean = true, s.unclean || s.busy > 0
			return
		}
		s.limitPatience()
	}
}

func (s *session) outputFailures() <-chan error {
	if s.output == nil {
		return nil
	}
	return s.output.Failures()
}

// finish ends the agents and writes out what is left.
func (s *session) finish() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.site.transport.Close(ctx, !s.unclean && s.connected == len(s.nodes))
	}()
	if s.output != nil {
		s.await(s.output.CloseStreams(), nil)
	}
	s.report()
	if s.output != nil {
		s.await(s.output.CloseMessages(), nil)
	}
	s.timeLimit = nil // the job has run its course
	s.await(closed, cancel)
}

// await waits for done, while signals and output failures still count. When
// patience runs out it returns or, given a way to hurry done, uses that.
func (s *session) await(done <-chan struct{}, hurry func()) {
	const lastChance = 200 * time.Millisecond
	if s.abandoned && hurry == nil {
		s.giveUp = time.After(lastChance)
	}
	for {
		select {
		case <-done:
			// The last write may have failed.
			for len(s.outputFailures()) > 0 {
				s.outputFailed(<-s.outputFailures())
			}
			return
		case received := <-s.signals:
			s.signalled(received.(syscall.Signal))
		case <-s.timeLimit:
			s.timeIsUp()
		case <-s.reportsDue:
			s.report()
		case <-s.giveUp:
			if s.abandoned = true; hurry == nil {
				return
			}
			hurry()
		}
		s.limitPatience()
	}
}
