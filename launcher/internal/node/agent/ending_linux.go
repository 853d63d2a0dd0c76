package agent

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// stepInterval is how often an ending attempt is looked at.
const stepInterval = 20 * time.Millisecond

// ending is an attempt's way from TERM to KILL. A later request can only hurry it.
type ending struct {
	grace  time.Duration
	ticker *time.Ticker

	// The leftovers of locales that had exited take that way later, once their
	// linger is over. Without a linger, all processes are in the first wave.
	first, leftovers wave
	linger           *linger
}

// wave is some processes that get TERM together.
type wave struct {
	killAt time.Time
	termed map[processKey]bool // nil until TERM is sent
}

// processKey changes when a process leaves its group, as it may then have missed
// the group's signal.
type processKey struct{ pid, group int }

func (t *attempt) stepDue() <-chan time.Time {
	if t == nil || t.ending == nil || t.quiet {
		return nil
	}
	return t.ending.ticker.C
}

func (t *attempt) terminate(request wire.Terminate) {
	if t.quiet {
		return
	}
	killAt := time.Now().Add(request.Grace)
	if t.ending == nil {
		t.ending = &ending{grace: request.Grace, ticker: time.NewTicker(stepInterval), first: wave{killAt: killAt}}
		if request.Linger && !t.paused {
			t.ending.linger = t.newLinger()
		}
	}
	e := t.ending
	e.grace = min(e.grace, request.Grace)
	if e.linger != nil && !request.Linger {
		t.endLinger()
	}
	for _, w := range []*wave{&e.first, &e.leftovers} {
		if killAt.Before(w.killAt) {
			w.killAt = killAt
		}
	}
	if t.paused && e.first.termed != nil {
		t.resume()
	}
	t.cancelled.Store(true)
	t.clients.stopAwaiting()
	t.openGate()
	t.escalate()
}

func (t *attempt) endLinger() {
	if e := t.ending; e.leftovers.killAt.IsZero() {
		e.leftovers.killAt = time.Now().Add(e.grace)
		t.reportLinger(e.linger)
	}
}

// escalate takes the steps that are due.
func (t *attempt) escalate() {
	e := t.ending
	if e == nil || t.quiet {
		return
	}
	inWave := func(leftover bool) func() []proc.Process {
		return func() []proc.Process {
			return slices.DeleteFunc(t.processes(), func(p proc.Process) bool { return e.linger.covers(p) != leftover })
		}
	}
	t.advance(&e.first, inWave(false))
	if e.linger != nil {
		if e.leftovers.killAt.IsZero() && !t.goOnLingering(e.linger, inWave(true)()) {
			t.endLinger()
		}
		if e.leftovers.killAt.IsZero() {
			return
		}
		t.advance(&e.leftovers, inWave(true))
	}
	t.giveUpIfInVain(min(time.Since(e.first.killAt), time.Since(e.leftovers.killAt)))
}

func (t *attempt) advance(w *wave, members func() []proc.Process) {
	switch {
	case !time.Now().Before(w.killAt):
		if t.clients.maySignal(w, syscall.SIGKILL, members) {
			t.monitor.Killing()
			proc.Signal(members(), syscall.SIGKILL) // again and again, for what was forked meanwhile
		}
	case t.spawning:
		// TERM waits for the locale that is on its way.
	case !t.clients.maySignal(w, syscall.SIGTERM, members):
	case w.termed == nil:
		w.termed = map[processKey]bool{}
		w.note(proc.SignalAll(members, syscall.SIGTERM, syscall.SIGCONT))
	case len(t.locales()) == 0 && t.clients == nil:
		// An orphan that was born since has no parent to pass the word on. Others
		// are left alone: they may be doing a TERM handler's work, or under
		// MPS have come to hold the GPU.
		self := os.Getpid()
		for _, p := range members() {
			if key := (processKey{p.PID, p.Group}); p.Parent == self && !w.termed[key] {
				w.termed[key] = true
				_ = syscall.Kill(p.PID, syscall.SIGTERM)
			}
		}
	}
}

func (w *wave) note(termed []proc.Process) {
	for _, p := range termed {
		w.termed[processKey{p.PID, p.Group}] = true
	}
}

// giveUpIfInVain ends the wait for processes that KILL does not end.
func (t *attempt) giveUpIfInVain(sinceKill time.Duration) {
	if sinceKill < 0 {
		return
	}
	if p, found := proc.Unkillable(t.processes()); found && !t.spawning {
		t.beQuiet(fmt.Sprintf("process %d (%s) runs as another user, so golaunch cannot end it; end it yourself, and have the locale wait for what it starts with sudo or setuid", p.PID, p.Name))
	} else if sinceKill > proc.KillPatience {
		t.beQuiet("some processes survive KILL; look for ones stuck in a driver or a file system")
	}
}
