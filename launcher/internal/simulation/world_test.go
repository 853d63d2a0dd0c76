package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/node/lifecycle"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

// agenda is a heap of appointments.
type agenda struct {
	items []appointment
	made  int
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }
func (a *agenda) Push(x any)    { a.items = append(a.items, x.(appointment)) }

func (a *agenda) Less(i, j int) bool {
	return a.items[i].at < a.items[j].at || a.items[i].at == a.items[j].at && a.items[i].order < a.items[j].order
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items = a.items[:len(a.items)-1]
	return last
}

// world is the simulation's time and chance.
type world struct {
	random *rand.Rand
	agenda agenda
	trace  *strings.Builder
	err    error

	now time.Duration
	// frozenFor is how long the whole job has stood still. Only its clocks know.
	frozenFor time.Duration
}

// clock is the time that the state machines see.
func (w *world) clock() time.Duration { return w.now + w.frozenFor }

func (w *world) after(delay time.Duration, do func()) {
	w.agenda.made++
	heap.Push(&w.agenda, appointment{at: w.now + max(delay, 0), order: w.agenda.made, do: do})
}

func (w *world) chance(oneIn int) bool { return w.random.IntN(oneIn) == 0 }

func (w *world) within(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

// moment is on one of several scales, so that faults also fall close together.
func (w *world) moment() time.Duration {
	return w.within(oneOf(w, 20*time.Millisecond, 300*time.Millisecond, 3*time.Second, 8*time.Second))
}

const maxLatency = 10 * time.Millisecond

func (w *world) latency() time.Duration { return w.within(maxLatency) }

func oneOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) failf(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf("at %v: %s", w.clock(), fmt.Sprintf(format, args...))
	}
}

// note adds an event or an effect to the trace, with any messages in it.
func note[T any](w *world, who string, thing T) {
	if w.trace == nil {
		return
	}
	var message wire.Message
	switch x := any(thing).(type) {
	case supervise.Tick, lifecycle.Tick, supervise.Alarm, lifecycle.Alarm, lifecycle.Look, lifecycle.Looked:
		return
	case supervise.Received:
		message = x.Message
	case supervise.Send:
		message = x.Messages[0]
	case lifecycle.Received:
		message = x.Message
	case lifecycle.Send:
		message = x.Message
	}
	if fmt.Fprintf(w.trace, "%14v %-8s %T%+[3]v", w.clock(), who, thing); message != nil {
		fmt.Fprintf(w.trace, " %T%+[1]v", message)
	}
	w.trace.WriteByte('\n')
}

// alarmClock rings a machine's next alarm.
type alarmClock struct {
	at      time.Duration // in the world's time
	isSet   bool
	setting int
}

func (c *alarmClock) follow(w *world, at time.Duration, isSet bool, ring func()) {
	if at -= w.frozenFor; !isSet || c.isSet && c.at <= at {
		return
	}
	c.at, c.isSet = at, true
	c.setting++
	setting := c.setting
	w.after(at-w.now, func() {
		if c.setting == setting {
			c.isSet = false
			ring()
		}
	})
}
