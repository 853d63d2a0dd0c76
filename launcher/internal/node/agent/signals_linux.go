package agent

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// route is a set of the ways by which a signal reached the agent.
type route int

const (
	fromLauncher route = 1 << iota
	fromKeeper
	fromOutside
)

var handledSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// signalDelay is how long a local agent leaves its signals to their defaults.
// Catching them takes three threads, which would hold up the locales. Signals meant
// for the job go to the launcher, which also clears up after an agent that one kills.
const signalDelay = 10 * time.Millisecond

func (a *agent) catchSignalsSoon() {
	// Locales would inherit a signal that is still ignored.
	if a.mode == wire.ModeLocal && !signal.Ignored(syscall.SIGHUP) && !signal.Ignored(syscall.SIGINT) {
		a.signalsDue = time.After(signalDelay)
	} else {
		a.catchSignals()
	}
}

func (a *agent) catchSignals() {
	signal.Notify(a.signals, handledSignals...)
	if a.mode == wire.ModeSlurm {
		signal.Notify(a.signals, syscall.SIGTSTP)
	}
}

// freezeNotice is how long after its TSTP Slurm may take to stop a step.
const freezeNotice = 5 * time.Second

func (a *agent) signalled(signal syscall.Signal, by route) {
	switch signal {
	case syscall.SIGUSR1, syscall.SIGUSR2:
		if a.sightings.add(signal, by, a.mode == wire.ModeSlurm) {
			a.attempt.forward(signal)
		}
	case syscall.SIGTSTP:
		// Ticks pass only while this process runs, so the last of these comes
		// after the step has been resumed.
		a.pausedTicks = int(freezeNotice/a.pulse.Interval) + 2
		a.link.Send(&wire.Paused{Stopped: true})
	default:
		a.link.Send(&wire.Signalled{Signal: signal})
		a.failed = true
		a.terminate(wire.Terminate{Grace: a.job.Grace})
	}
}

// burstWindow is how far apart the copies of one signal may arrive.
const burstWindow = 500 * time.Millisecond

// signalBursts delivers a signal once that arrives by several routes, as from
// `pkill golaunch` or `scancel --full`. A repeat by one route is a new signal.
//
// Slurm usually signals every process of a step, locales included. The sign of
// that is that both the keeper and the agent were hit, so under Slurm the
// decision waits for the end of the burst.
type signalBursts struct {
	open  []burst
	timer *time.Timer
}

type burst struct {
	signal syscall.Signal
	routes route
	end    time.Time
	held   bool
}

// add notes a sighting, and reports whether to forward it now.
func (b *signalBursts) add(signal syscall.Signal, by route, hold bool) bool {
	for i := range b.open {
		if open := &b.open[i]; open.signal == signal && open.routes&by == 0 {
			open.routes |= by
			return false
		}
	}
	b.open = append(b.open, burst{signal: signal, routes: by, end: time.Now().Add(burstWindow), held: hold})
	if b.timer == nil {
		b.timer = time.NewTimer(burstWindow)
	}
	return !hold
}

func (b *signalBursts) due() <-chan time.Time {
	if b.timer == nil {
		return nil
	}
	return b.timer.C
}

// settle closes the oldest burst, and returns its signal if that is still owed.
func (b *signalBursts) settle() []syscall.Signal {
	oldest := b.open[0]
	if b.open, b.timer = b.open[1:], nil; len(b.open) > 0 {
		b.timer = time.NewTimer(time.Until(b.open[0].end))
	}
	if wholeStep := fromKeeper | fromOutside; !oldest.held || oldest.routes&wholeStep == wholeStep {
		return nil
	}
	return []syscall.Signal{oldest.signal}
}
