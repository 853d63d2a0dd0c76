package agent

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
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
