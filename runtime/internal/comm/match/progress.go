package match

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Whoever waits polls the networks, and sleeps if nothing comes. A goroutine of
// the endpoint's own, the watcher, polls for the sleepers and serves calls.
const (
	// After these times without progress, a poller lets other goroutines run
	// (sooner if they have no other thread), then other processes, and then sleeps.
	spinOnOnlyThread = time.Microsecond
	spinOnThread     = 20 * time.Microsecond
	spinOnCPU        = 80 * time.Microsecond
	spinThenSleep    = 200 * time.Microsecond
	// Where it takes longer than that to wake a process, as in a virtual machine,
	// two locales that once fell asleep always would. So after a short sleep, a
	// poller goes on for longer, up to this.
	longestSpin = 3 * time.Millisecond

	// mostPollers is how many goroutines poll at once. More would only take turns.
	mostPollers = 8

	// pollsAtOnce is how often a local peer is polled between looks at the clock.
	pollsAtOnce = 48
)

type progress struct {
	oneThread atomic.Bool   // goroutines run only when the poller yields
	patience  time.Duration // how long to poll

	arrivals int  // messages that have partly come
	readied  bool // a poll has made a goroutine runnable

	// The watcher reads these without the lock, for which it must not contend:
	// every unlock would then wake a thread.
	pollers  atomic.Int32 // waiters that poll
	watching atomic.Bool  // the watcher does
	checkDue atomic.Bool  // it has left its Check to them

	alarm   *alarm
	wake    chan struct{}
	nap     *time.Timer
	stopped bool
}

// Wake implements fabric.Receiver.
func (e *Endpoint) Wake() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// unlock leaves what could not be written to the watcher.
func (e *Endpoint) unlock() {
	if len(e.backlog) == 0 {
		e.mu.Unlock()
		return
	}
	e.flush()
	isBehind := len(e.backlog) > 0
	if e.mu.Unlock(); isBehind {
		e.Wake()
	}
}

func (e *Endpoint) poll() (progressed bool) {
	for _, network := range e.Networks {
		progressed = network.Poll() || progressed
	}
	return e.flush() || progressed
}

// wait returns when op is done, having cancelled it if ctx ended first. It lets
// go of the lock meanwhile.
func (e *Endpoint) wait(ctx context.Context, op *operation) {
	if len(e.backlog) > 0 {
		e.flush()
	}
	if op.done {
		return
	}
	if e.pollers.Add(1) <= mostPollers {
		e.spin(ctx, op)
	}
	e.pollers.Add(-1)
	if !op.done && ctx.Err() == nil {
		e.sleep(ctx, op)
	}
	if !op.done {
		e.cancel(op, ctx.Err())
	}
}

func (e *Endpoint) spin(ctx context.Context, op *operation) {
	var idle idleness
	if e.reserve.isHeld {
		e.noteTalk()
	}
	for len(e.Networks) > 0 && ctx.Err() == nil {
		frames := op.frames
		e.checkIfDue()
		if p := op.peer; p != nil && len(e.backlog) == 0 {
			for polls := 0; polls < pollsAtOnce && (polls == 0 || !p.isRemote); polls++ {
				if p.link.Poll() && op.done {
					return
				}
			}
		}
		if e.poll(); op.done {
			return
		}
		if op.frames != frames {
			idle = idleness{}
		}
		if !e.pause(&idle) {
			return
		}
		if e.mu.Lock(); op.done {
			return
		}
	}
}

// Poll implements fabric.Port.
func (port *Port) Poll() {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	e.checkIfDue()
	for range framesAtOnce {
		if !e.poll() {
			return
		}
	}
}

// Expect implements fabric.Port.
func (port *Port) Expect() {
	if !port.e.watching.Load() {
		port.e.Wake()
	}
}

// Spin implements fabric.Port.
func (port *Port) Spin(ctx context.Context, isOver func() bool) {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if e.reserve.isHeld {
		e.noteTalk()
	}
	e.pollers.Add(1)
	defer e.pollers.Add(-1)
	for idle := (idleness{}); len(e.Networks) > 0 && !isOver() && ctx.Err() == nil; e.mu.Lock() {
		e.checkIfDue()
		if e.poll() && isOver() || !e.pause(&idle) {
			return
		}
	}
}

// idleness is a poller's time without progress. The zero value stands for none.
type idleness struct {
	since   time.Duration // on the clock
	yielded time.Duration // how long it had waited when other goroutines last had a turn
}

var clockZero = time.Now()

// clock reads only the monotonic time, at half the cost of time.Now.
func clock() time.Duration { return time.Since(clockZero) }

// pause comes between two polls, and lets go of the lock. If it is time to sleep
// instead, it keeps the lock and returns false.
func (e *Endpoint) pause(idle *idleness) bool {
	now := clock()
	if idle.since == 0 {
		idle.since = now
	}
	waited := now - idle.since
	if waited > e.patience {
		return false
	}
	// In the middle of a long message, a goroutine that computes would keep the
	// thread for 10 ms each time. With several threads, yielding wakes another.
	midMessage := e.arrivals > 0 || len(e.backlog) > 0
	isTurn := waited > idle.yielded+spinOnThread || e.oneThread.Load() && waited > 4*idle.yielded+spinOnOnlyThread
	yield := e.readied || e.SharesProcess || !midMessage && (isTurn || e.pollers.Load() > 1)
	if e.readied = false; yield {
		idle.yielded = waited
	}
	e.mu.Unlock()
	if yield {
		runtime.Gosched()
	}
	if e.Crowded || waited > spinOnCPU {
		yieldCPU()
	}
	return true
}

// arm has the watcher woken by the next event, and reports whether all is quiet.
func (e *Endpoint) arm() bool {
	interest := fabric.UrgentFrames
	if e.beds.Len() > 0 {
		interest = fabric.AllFrames
	}
	quiet := true
	for _, network := range e.Networks {
		quiet = network.Arm(interest) && quiet
	}
	if !e.stopped {
		e.alarm.set()
	}
	return !e.poll() && quiet
}

func (e *Endpoint) check() {
	e.checkDue.Store(false)
	for _, network := range e.Networks {
		network.Check()
	}
}

func (e *Endpoint) checkIfDue() {
	if e.checkDue.Load() {
		e.check()
	}
}
