package agent

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/pollset"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// orphanGrace caps the grace time once there is no launcher to wait for.
const orphanGrace = time.Second

// defaultTimeout holds until the launcher has sent its own.
const defaultTimeout = time.Minute

var handledSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2}

// agent is the state of the one goroutine that makes every decision.
type agent struct {
	mode string
	conn *wire.Conn

	job       *wire.Prepare
	program   string
	locales   *locales // nil until Start
	sightings signalBursts

	// Children are reaped on a timer while locales are spawned, then on SIGCHLD.
	reapDue    <-chan time.Time
	childEnded chan os.Signal

	ticker    *time.Ticker
	missed    int  // ticks since the launcher spoke
	suspended bool // the launcher is stopped, so silence is expected
	orphaned  bool

	ending  ending
	quiet   bool
	drained <-chan struct{}
}

func newAgent(mode string, conn *wire.Conn) *agent {
	return &agent{mode: mode, conn: conn, job: &wire.Prepare{}, ticker: time.NewTicker(defaultTimeout / wire.PingsPerTimeout)}
}

func (a *agent) run() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, handledSignals...)
	var keeper <-chan syscall.Signal
	if a.mode != Local {
		keeper = watchKeeper()
	}
	messages := make(chan wire.Message, 16)
	go a.receive(messages)

	for !a.quiet || !a.orphaned {
		select {
		case m, open := <-messages:
			if !open {
				messages = nil
				a.orphan()
			} else {
				a.handle(m)
			}
		case failure := <-a.locales.spawned():
			a.finishSpawning(failure)
		case <-a.childEnded:
			a.reap()
		case <-a.reapDue:
			a.reap()
		case received := <-signals:
			a.signalled(received.(syscall.Signal), fromOutside)
		case received, alive := <-keeper:
			if alive {
				a.signalled(received, fromKeeper)
			} else {
				keeper = nil
				a.fail(exit.Errorf(exit.Broken, "the agent's keeper process was killed"))
			}
		case <-a.sightings.due():
			a.forward(a.sightings.settle()...)
		case <-a.ending.due():
			a.escalate()
		case <-a.ticker.C:
			a.tick()
		case <-a.drained:
			a.drained = nil
			a.conn.Send(&wire.Done{})
			// Closing a network connection first could reset it and lose
			// output, so a remote agent waits for the launcher to hang up.
			if a.mode == Local {
				<-a.conn.Flushed()
				return
			}
		}
	}
}

func (a *agent) receive(messages chan<- wire.Message) {
	defer close(messages)
	for {
		m, err := a.conn.Receive()
		if err != nil {
			return
		}
		messages <- m
	}
}

func (a *agent) handle(m wire.Message) {
	a.missed = 0
	switch m := m.(type) {
	case *wire.Prepare:
		a.prepare(m)
	case *wire.Start:
		a.start(m)
	case *wire.Terminate:
		a.terminate(m.Delay, m.Grace)
	case *wire.Signal:
		a.signalled(m.Signal, fromLauncher)
	default:
		if a.locales != nil {
			a.locales.handle(m)
		}
	}
}

func (a *agent) start(m *wire.Start) {
	if a.ending.begun {
		return
	}
	var failure *exit.Error
	if a.locales, failure = startLocales(a.conn, a.program, a.job, m, localeBase(a.mode, a.job)); failure != nil {
		a.fail(failure)
		return
	}
	a.reapDue = time.Tick(pollset.BatchInterval)
}

func (a *agent) finishSpawning(failure *wire.Failure) {
	a.locales.spawning = false
	a.reapDue, a.childEnded = nil, make(chan os.Signal, 1)
	signal.Notify(a.childEnded, syscall.SIGCHLD)
	if failure != nil {
		a.conn.Send(failure)
		a.terminate(0, a.job.Grace)
	}
	a.reap()
}

// fail ends the job for a fault of the node as a whole.
func (a *agent) fail(err *exit.Error) {
	a.conn.Send(&wire.Failure{Locale: wire.NoLocale, Code: err.Code, Text: err.Text})
	a.terminate(0, a.job.Grace)
}

func (a *agent) orphan() {
	a.orphaned = true
	a.terminate(0, min(a.job.Grace, orphanGrace))
}

func (a *agent) tick() {
	a.conn.Ping()
	// A local launcher's death always shows as the end of the connection.
	if a.mode == Local || a.suspended {
		return
	}
	if a.missed++; a.missed >= wire.PingsPerTimeout {
		a.orphan()
	}
}
