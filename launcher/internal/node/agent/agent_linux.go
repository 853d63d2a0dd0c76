package agent

import (
	"os"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/cleanup"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/node/observer"
	"github.com/golaunch/golaunch/launcher/internal/node/pollset"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/link"
)

// orphanGrace caps the grace time once there is no launcher to wait for.
const orphanGrace = time.Second

// defaultTimeout holds until the launcher has sent its own.
const defaultTimeout = time.Minute

// agent is the state of the one goroutine that makes every decision.
type agent struct {
	mode string
	link *link.Link

	job      *wire.Prepare
	prepared chan preparation
	commands []proc.Command // by program
	shared   shared

	attempt *attempt           // nil between attempts
	monitor *observer.Observer // the latest attempt's
	// Children are reaped on a timer while locales are spawned, then as they end.
	reapDue    <-chan time.Time
	signals    chan os.Signal
	signalsDue <-chan time.Time // when to start catching them

	pulse       link.Pulse
	ticker      *time.Ticker
	silentTicks int
	pausedTicks int // left until the launcher is told that this node runs again
	sightings   signalBursts

	suspended bool // by the launcher
	failed    bool // no further attempt may start
	leaving   bool // exit once no process is left
	timedOut  error
}

func newAgent(mode string, toLauncher *link.Link, files *cleanup.List) *agent {
	a := &agent{mode: mode, link: toLauncher, job: &wire.Prepare{}, prepared: make(chan preparation, 1), signals: make(chan os.Signal, 16)}
	a.shared.link, a.shared.cleanup = toLauncher, files
	a.pulse = link.NewPulse(defaultTimeout, a.isRemote())
	a.ticker = time.NewTicker(a.pulse.Interval)
	return a
}

func (a *agent) isRemote() bool { return a.mode == wire.ModeSSH || a.mode == wire.ModeSlurm }

func (a *agent) run() error {
	messages := make(chan wire.Message, 16)
	go a.receive(messages)
	a.catchSignalsSoon()
	var keeper <-chan syscall.Signal
	if a.mode != wire.ModeLocal {
		keeper = watchKeeper()
	}

	for !a.leaving || a.attempt != nil && !a.attempt.quiet {
		select {
		case m, open := <-messages:
			if open {
				a.handle(m)
			} else {
				messages = nil
				a.hungUp()
			}
		case p := <-a.prepared:
			a.answer(p)
		case failure := <-a.attempt.spawned():
			a.finishSpawning(failure)
		case reaped := <-a.attempt.childEnded():
			a.reap()
			close(reaped)
		case <-a.signalsDue:
			a.catchSignals()
		case <-a.reapDue:
			a.reap()
		case <-a.attempt.stepDue():
			a.reap()
			a.attempt.escalate()
		case <-a.attempt.drained():
			a.finishAttempt()
		case failure := <-a.shared.mps.Failed():
			a.fail(failure)
		case received := <-a.signals:
			a.signalled(received.(syscall.Signal), fromOutside)
		case received, alive := <-keeper:
			if alive {
				a.signalled(received, fromKeeper)
			} else {
				keeper = nil
				a.fail(exit.Errorf(exit.Broken, "the agent's keeper process was killed"))
			}
		case <-a.sightings.due():
			a.attempt.forward(a.sightings.settle()...)
		case <-a.ticker.C:
			a.tick()
		}
	}
	a.shared.release()
	select {
	case <-a.link.Flushed():
	case <-time.After(orphanGrace):
	}
	return a.timedOut
}

func (a *agent) receive(messages chan<- wire.Message) {
	defer close(messages)
	for {
		m, err := a.link.Receive()
		if err != nil {
			return
		}
		messages <- m
	}
}

func (a *agent) handle(message wire.Message) {
	switch m := message.(type) {
	case *wire.Prepare:
		a.prepare(m)
	case *wire.Start:
		a.start(m)
	case *wire.Terminate:
		a.suspended = false
		a.terminate(*m)
	case *wire.Forward:
		a.signalled(m.Signal, fromLauncher)
	case *wire.Suspend:
		a.suspended = true
		a.attempt.suspend()
	case *wire.Resume:
		a.suspended = false
		a.attempt.resume()
	case *wire.Credit:
		a.shared.addCredit(m)
	case *wire.Chunk:
		a.shared.stdin.put(m)
	case wire.Monitor:
		a.handleMonitor(m)
	case wire.Bootstrap:
		if a.attempt != nil && a.attempt.pmi != nil {
			a.attempt.pmi.Handle(m)
		}
	}
}

func (a *agent) start(m *wire.Start) {
	if !a.failed && !a.leaving {
		var failure *exit.Error
		if a.attempt, failure = newAttempt(&a.shared, a.job, a.commands, m); failure != nil {
			a.fail(failure)
		}
	}
	if a.attempt == nil {
		a.link.Send(&wire.Quiet{}, &wire.Done{})
		return
	}
	a.monitor = a.attempt.monitor
	if a.suspended {
		a.attempt.suspend()
	}
	a.attempt.spawn()
	a.reapDue = time.Tick(pollset.BatchInterval)
}

func (a *agent) finishSpawning(failure *wire.Failure) {
	a.attempt.spawning, a.reapDue = false, nil
	if failure != nil {
		a.link.Send(failure)
		a.attempt.terminate(wire.Terminate{Grace: a.job.Grace})
	}
	a.reap()
	a.attempt.escalate()
}

// reap collects what has ended, and notices when that is everything.
func (a *agent) reap() {
	if a.attempt != nil && !a.attempt.quiet && !a.attempt.reap() && !a.attempt.spawning {
		a.attempt.beQuiet("")
	}
}

func (a *agent) terminate(request wire.Terminate) {
	if a.reap(); a.attempt != nil {
		a.attempt.terminate(request)
	}
}

func (a *agent) finishAttempt() {
	last := a.attempt.plan.Last
	a.attempt.close()
	a.attempt = nil
	if last {
		a.shared.release()
	}
	a.link.Send(&wire.Done{})
	// Closing a network connection first could reset it and lose output, so a
	// remote agent waits for the launcher to hang up.
	if last && !a.isRemote() {
		<-a.link.Flushed()
		a.leaving = true
	}
}

// fail ends the job for a fault of the node as a whole.
func (a *agent) fail(err *exit.Error) {
	a.link.Send(&wire.Failure{Locale: wire.NoLocale, Code: err.Code, Text: err.Text})
	a.failed = true
	a.terminate(wire.Terminate{Grace: a.job.Grace})
}

// hungUp follows the end of the launcher's messages. The other direction may still
// work, as under ssh once the keeper is gone, and the locales must not be blamed.
func (a *agent) hungUp() {
	if a.attempt != nil && !a.attempt.quiet {
		a.link.Send(&wire.Failure{Locale: wire.NoLocale, Code: exit.Broken,
			Text: "the agent's input was closed, so it ended its locales; check the network, and whether golaunch was killed there"})
	}
	a.leave()
}

// leave ends the node's part of a job whose launcher is gone.
func (a *agent) leave() {
	a.leaving = true
	a.terminate(wire.Terminate{Grace: min(a.job.Grace, orphanGrace)})
}

func (a *agent) tick() {
	a.link.Ping()
	if a.pausedTicks > 0 {
		if a.pausedTicks--; a.pausedTicks == 0 {
			a.link.Send(&wire.Paused{})
		}
	}
	// A local launcher's death always shows as the end of the connection.
	if !a.isRemote() || a.link.Heard() {
		a.silentTicks = 0
		return
	}
	if a.silentTicks++; a.silentTicks == a.pulse.SilentTicks {
		// The launcher reads this if it was only stopped, or the link comes back.
		failure := exit.Errorf(exit.Broken, "the agent heard nothing from the launcher for %v or more, and ended its locales; check the network, stop a job with TSTP and not STOP, or raise --node-timeout", a.job.Timeout)
		a.timedOut = failure
		a.fail(failure)
		a.leave()
	}
}
