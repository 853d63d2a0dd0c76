// Package supervise decides what happens to a job, from the first connection to
// the exit code. It is a state machine with no I/O, clock or goroutine: [Job.Step]
// takes an event and returns the effects to carry out.
package supervise

import (
	"slices"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Config is what supervision needs to know of a job.
type Config struct {
	Hosts      []string
	HostsKnown bool   // Hosts holds real names, not placeholders
	Transport  string // its name, for messages

	// UnderScheduler says that the agents start together after a wait of any
	// length, know their hosts' names best, and are signalled to cancel the job.
	UnderScheduler bool
	// PlanEarly says that the plan needs nothing from the agents.
	PlanEarly bool

	KeepGoing                     bool
	MaxRestarts                   int
	Grace, TimeLimit, HangTimeout time.Duration
	NodeTimeout                   time.Duration
	SilentTicks                   int // in a row, after which a node is lost
}

// phase is how far a job has come. Only a restart goes back, to running.
type phase int

const (
	starting   phase = iota // agents connect and answer, and the plan is made
	running                 // an attempt's locales run
	inspecting              // the attempt must end, but is looked at first
	ending                  // the agents have been told to end the attempt
	flushing                // the agents are done; the locales' output is written out
	concluding              // golaunch's last messages are written out
	closing                 // only the transport is left to end
	finished
)

// Job is the state of one job.
type Job struct {
	config  Config
	phase   phase
	effects []Effect

	nodes   nodes
	start   startup
	attempt attempt
	verdict verdict
	finish  finish

	suspended bool // by TSTP, until CONT
}

// New returns a job that awaits its Begin event.
func New(config Config) *Job {
	config.Hosts = slices.Clone(config.Hosts)
	return &Job{config: config, nodes: newNodes(len(config.Hosts))}
}

// Step takes the next event. Its result is valid until the next call.
func (j *Job) Step(event Event) []Effect {
	j.effects = j.effects[:0]
	if j.phase != finished {
		j.handle(event)
		j.advance()
	}
	return j.effects
}

// Finished reports whether the job is over.
func (j *Job) Finished() bool { return j.phase == finished }

func (j *Job) handle(event Event) {
	switch e := event.(type) {
	case Begin:
		j.begin()
	case Connected:
		j.connected(e.Node)
	case Unreachable:
		j.unreachable(e)
	case Received:
		j.received(e.Node, e.Message)
	case Disconnected:
		j.disconnected(e)
	case Tick:
		j.tick(e.Heard)
	case Planned:
		j.planned(e)
	case Signalled:
		j.signalled(e.Signal)
	case Cancelled:
		j.cancelled(e.Err)
	case TimerFired:
		j.timerFired(e.Timer)
	case OutputFailed:
		j.outputFailed(e.Err)
	case SilenceMeasured:
		j.silenceMeasured(e.For)
	case Inspected:
		if j.phase == inspecting {
			j.endAttempt()
		}
	case StreamsFlushed:
		if j.phase == flushing {
			j.conclude()
		}
	case MessagesFlushed:
		if j.phase == concluding {
			j.phase = closing
		}
	case TransportClosed:
		j.finish.transportClosed = true
	}
}

func (j *Job) received(node int, message wire.Message) {
	if j.nodes.all[node].state == lost || j.phase >= flushing {
		return
	}
	switch m := message.(type) {
	case *wire.Ready:
		j.ready(node, m)
	case wire.Bootstrap:
		j.bootstrap(node, m)
	case *wire.Exited:
		j.exited(node, m)
	case *wire.Failure:
		j.agentFailed(node, m)
	case *wire.Signalled:
		j.agentSignalled(node, m.Signal)
	case *wire.Warning:
		j.do(Warn{"host " + j.host(node) + ": " + m.Text})
	case *wire.OutputCut:
		j.leftoverWasCut(node)
	case *wire.Paused:
		j.paused(node, m.Stopped)
	case *wire.Quiet:
		j.quiet(node, m.Survivors)
	case *wire.Done:
		j.done(node)
	}
}

func (j *Job) timerFired(timer Timer) {
	switch timer {
	case slowStartTimer:
		j.sayWhoIsAwaited()
	case timeLimitTimer:
		j.timeIsUp()
	case hangTimer:
		if j.phase == running {
			j.do(MeasureSilence{})
		}
	case finalizeTimer:
		j.finalizeIsOverdue()
	case reportTimer:
		j.report()
	case giveUpTimer:
		j.giveUp()
	}
}

// advance makes the changes of phase that follow from the state, whichever
// event brought it about.
func (j *Job) advance() {
	if j.phase == running && j.attempt.running == 0 {
		j.endAttempt()
	}
	if j.phase == ending && j.nodes.withOutput() == 0 {
		if j.willRestart() {
			j.restart()
		} else {
			j.flush()
		}
	}
	if j.phase == closing && j.finish.transportClosed {
		j.phase = finished
	}
	j.armDrainDeadline()
}

func (j *Job) do(effect Effect) { j.effects = append(j.effects, effect) }

func (j *Job) host(node int) string { return j.config.Hosts[node] }

// broadcast sends a message to every node that is connected.
func (j *Job) broadcast(message wire.Message) {
	if j.phase < flushing {
		j.do(Send{Nodes: j.nodes.where(func(n *node) bool { return n.state != awaited && n.state != lost }), Messages: []wire.Message{message}})
	}
}
