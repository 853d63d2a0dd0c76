package comm

import (
	"fmt"
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/deadlock"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
	"github.com/golaunch/golaunch/runtime/internal/warn"
)

// suspectDeadlock is called while a collective sleeps. Where every locale runs the
// whole program, one that skips a collective meets the others in its next one, or
// leaves, so only Main and calls need an inquiry.
func (j *job) suspectDeadlock() {
	if j.underMain.Load() || j.isServing() {
		j.inquiry.Suspect()
	}
	if j.underMain.Load() && j.ID == 0 {
		go j.warnIfAlone()
	}
}

// aloneTime is when Main's function is warned of a collective with no call out.
const aloneTime = 10 * time.Second

// warnIfAlone is for a program whose other goroutines keep an inquiry from being sure.
func (j *job) warnIfAlone() {
	if a := j.endpoint.Activity(); a.Waited > aloneTime && a.Sleepers == 1 && a.ForCalls == 0 && !j.isServing() {
		warn.Once("alone", fmt.Sprintf("locale 0 has waited in %s for %v in Main's function, while the other locales only serve calls; "+
			"unless a goroutine will bring them there, call it in a function that OnAll runs", a.Waiting, aloneTime))
	}
}

// IsInquiring reports whether this locale will keep asking if the job is deadlocked.
func (s *Session) IsInquiring() bool {
	return s.job.isServing() && slices.ContainsFunc(s.job.openSessions(), func(s *Session) bool { return s.team.IsStalled() })
}

func (j *job) isServing() bool {
	return slices.ContainsFunc(j.openSessions(), func(s *Session) bool { return s.calls.IsServing() })
}

// IsAsleep reports whether the program waits for other locales. It may not, although
// Main or OnAll does, while a call runs here.
func (s *Session) IsAsleep() bool {
	a := s.Activity()
	return a.Sleepers > a.ForCalls || a.Sleepers > 0 && (!s.job.isServing() || deadlock.IsProcessCalm())
}

// Activity returns what the locale's messages are doing, in all its teams.
func (s *Session) Activity() match.Activity { return s.job.endpoint.Activity() }

func (j *job) state() deadlock.State {
	a := j.endpoint.Activity()
	return deadlock.State{Traffic: a.Traffic, IsWaiting: a.Sleepers > 0 && a.Timed == 0 && !a.IsMoving, Call: a.Waiting}
}

func (j *job) failStalledCollectives(waits string) {
	for _, s := range j.openSessions() {
		s.team.FailIfStalled(func(called string) string {
			return fmt.Sprintf("locale %d called %s, but not all locales did, and every goroutine of the job waits (%s); "+
				"call it on all of them, as in a function that OnAll runs", s.ID, called, waits)
		})
	}
}
