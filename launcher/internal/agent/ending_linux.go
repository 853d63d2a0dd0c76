package agent

import (
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// killInterval is how often KILL is repeated, for what was forked meanwhile.
const killInterval = 20 * time.Millisecond

// ending is the way from TERM to KILL. A later request can only hurry it.
type ending struct {
	begun, termSent bool
	termAt, killAt  time.Time
	timer           *time.Timer
}

func (e *ending) due() <-chan time.Time {
	if e.timer == nil {
		return nil
	}
	return e.timer.C
}

func (a *agent) terminate(delay, grace time.Duration) {
	e, termAt := &a.ending, time.Now().Add(delay)
	if !e.begun || termAt.Before(e.termAt) {
		e.termAt = termAt
	}
	if killAt := termAt.Add(grace); !e.begun || killAt.Before(e.killAt) {
		e.killAt = killAt
	}
	e.begun = true
	if a.locales != nil {
		a.locales.cancel()
	}
	a.escalate()
}

// escalate takes the step that is due, and sets the timer for the next.
func (a *agent) escalate() {
	e := &a.ending
	e.timer = nil
	if a.reap(); a.quiet {
		return
	}
	now, next := time.Now(), killInterval
	switch {
	case now.Sub(e.killAt) > proc.KillPatience:
		a.conn.Send(&wire.Failure{Locale: wire.NoLocale, Code: exit.Broken, Text: "some processes survive KILL; look for ones stuck in a driver or a file system"})
		a.beQuiet()
		return
	case !now.Before(e.killAt):
		proc.Signal(a.processes(), syscall.SIGKILL)
	case now.Before(e.termAt):
		next = e.termAt.Sub(now)
	case a.locales.spawning:
		// TERM waits for the locale that is on its way.
		next = time.Millisecond
	default:
		if !e.termSent {
			e.termSent = true
			proc.Signal(a.processes(), syscall.SIGTERM, syscall.SIGCONT)
		}
		next = e.killAt.Sub(now)
	}
	e.timer = time.NewTimer(next)
}

// processes lists the job's processes. The locales come from memory, so that
// they are reached even where /proc is hidden or is another namespace's.
func (a *agent) processes() []proc.Process {
	var all []proc.Process
	for _, pid := range a.locales.pids() {
		all = append(all, proc.Process{PID: pid, Group: pid})
	}
	return append(all, proc.Descendants()...)
}

// reap collects what has ended, and notices when that is everything.
func (a *agent) reap() {
	switch {
	case a.quiet:
	case a.locales == nil:
		if a.ending.begun {
			a.beQuiet()
		}
	case !a.locales.reap() && !a.locales.spawning:
		a.beQuiet()
	}
}

func (a *agent) beQuiet() {
	a.quiet = true
	a.conn.Send(&wire.Quiet{})
	drained := make(chan struct{})
	a.drained = drained
	go func(l *locales) {
		defer close(drained)
		if l != nil {
			l.drain()
		}
	}(a.locales)
}
