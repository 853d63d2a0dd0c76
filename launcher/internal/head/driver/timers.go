package driver

import (
	"time"

	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
)

// timers serves all of a job's timers from one, on the loop, so that a timer
// that was set again can never fire for its old time.
type timers struct {
	deadlines [supervise.NumTimers]time.Time // zero if not set
	timer     *time.Timer
}

func (t *timers) set(which supervise.Timer, after time.Duration) {
	t.deadlines[which] = time.Now().Add(after)
	t.arm()
}

func (t *timers) due() <-chan time.Time {
	if t.timer == nil {
		return nil
	}
	return t.timer.C
}

// takeEarliest is to be called when due has delivered.
func (t *timers) takeEarliest() supervise.Timer {
	which, _ := t.earliest()
	t.deadlines[which] = time.Time{}
	t.arm()
	return which
}

func (t *timers) earliest() (which supervise.Timer, found bool) {
	for timer, deadline := range t.deadlines {
		if !deadline.IsZero() && (!found || deadline.Before(t.deadlines[which])) {
			which, found = supervise.Timer(timer), true
		}
	}
	return which, found
}

func (t *timers) arm() {
	which, found := t.earliest()
	switch {
	case !found:
	case t.timer == nil:
		t.timer = time.NewTimer(time.Until(t.deadlines[which]))
	default:
		t.timer.Reset(time.Until(t.deadlines[which]))
	}
}
