package alarms

import "time"

// Clock is the real time and timer that a driver runs a machine by.
type Clock struct {
	start time.Time
	timer *time.Timer // nil until it is first needed
	at    time.Duration
	armed bool
}

// NewClock returns a clock that reads zero.
func NewClock() Clock { return Clock{start: time.Now()} }

// Now reads the clock.
func (c *Clock) Now() time.Duration { return time.Since(c.start) }

// Time returns the moment at which the clock had a reading.
func (c *Clock) Time(reading time.Duration) time.Time { return c.start.Add(reading) }

// Ring returns a channel that delivers at the given time or sooner, or nil if no
// alarm is set. Rang must be called when it has delivered.
func (c *Clock) Ring(at time.Duration, isSet bool) <-chan time.Time {
	switch {
	case !isSet:
		return nil
	case c.timer == nil:
		c.timer = time.NewTimer(at - c.Now())
	case c.armed && c.at <= at: // moving a timer costs more than waking early
		return c.timer.C
	default:
		c.timer.Reset(at - c.Now())
	}
	c.at, c.armed = at, true
	return c.timer.C
}

// Rang notes that the channel has delivered.
func (c *Clock) Rang() { c.armed = false }
