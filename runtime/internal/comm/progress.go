package comm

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

	// pollsAtOnce is how often a local peer is polled between looks at the clock.
	pollsAtOnce = 48
)

type progress struct {
	oneThread bool          // goroutines run only when the poller yields
	crowded   bool          // other locales need this CPU
	patience  time.Duration // how long to poll

	sleepers int  // waiters that have stopped polling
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

// start hands the networks to the watcher.
func (e *endpoint) start(self fabric.Member, crowded bool) (err error) {
	e.oneThread, e.crowded = runtime.GOMAXPROCS(0) == 1, crowded
	e.patience = spinThenSleep
	e.wake = make(chan struct{}, 1)
	e.nap = time.AfterFunc(0, e.Wake)
	if len(e.networks) > 0 {
		if e.alarm, err = newAlarm(e.networks, e.Wake); err != nil {
			return err
		}
	}
	for _, network := range e.networks {
		network.Start(self, e)
	}
	go e.watch()
	return nil
}

func (e *endpoint) stop() {
	for _, p := range e.known {
		e.Lost(p.id, e.closed)
	}
	e.stopped, e.backlog = true, nil
	e.Wake()
	if e.alarm != nil {
		e.alarm.close()
	}
	for _, network := range e.networks {
		network.Close()
	}
	e.networks = nil
}

// Wake implements fabric.Receiver.
func (e *endpoint) Wake() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// unlock leaves what could not be written to the watcher.
func (e *endpoint) unlock() {
	e.flush()
	isBehind := len(e.backlog) > 0
	if e.mu.Unlock(); isBehind {
		e.Wake()
	}
}

func (e *endpoint) poll() (progressed bool) {
	for _, network := range e.networks {
		progressed = network.Poll() || progressed
	}
	return e.flush() || progressed
}

// wait returns when op is done, having cancelled it if ctx ended first. It lets
// go of the lock meanwhile.
func (e *endpoint) wait(ctx context.Context, op *operation) {
	if e.flush(); op.done {
		return
	}
	e.pollers.Add(1)
	e.spin(ctx, op)
	e.pollers.Add(-1)
	if !op.done && ctx.Err() == nil {
		e.sleep(ctx, op)
	}
	if !op.done {
		e.cancel(op, ctx.Err())
	}
}

func (e *endpoint) spin(ctx context.Context, op *operation) {
	var idle idleness
	for len(e.networks) > 0 && ctx.Err() == nil {
		frames := op.frames
		e.checkIfDue()
		if !op.peer.isRemote && len(e.backlog) == 0 {
			for range pollsAtOnce {
				if op.peer.link.Poll() && op.done {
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
func (e *endpoint) pause(idle *idleness) bool {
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
	isTurn := waited > idle.yielded+spinOnThread || e.oneThread && waited > 4*idle.yielded+spinOnOnlyThread
	yield := e.readied || !midMessage && (isTurn || e.pollers.Load() > 1)
	if e.readied = false; yield {
		idle.yielded = waited
	}
	e.mu.Unlock()
	if yield {
		runtime.Gosched()
	}
	if e.crowded || waited > spinOnCPU {
		yieldCPU()
	}
	return true
}

func (e *endpoint) sleep(ctx context.Context, op *operation) {
	op.parked = make(chan struct{})
	e.sleepers++
	quiet := e.arm()
	if e.leadsMain && op.isCollective() {
		defer e.failIfAlone(op.header.Tag)()
	}
	if e.mu.Unlock(); !quiet {
		e.Wake()
	}
	fellAsleep := clock()
	select {
	case <-op.parked:
	case <-ctx.Done():
	}
	e.mu.Lock()
	e.sleepers--
	op.parked = nil
	if clock()-fellAsleep < longestSpin && !e.crowded {
		e.patience = min(2*e.patience, longestSpin)
	} else {
		e.patience = spinThenSleep
	}
}

func (e *endpoint) cancel(op *operation, cause error) {
	switch p := op.peer; {
	case op.list == &p.queue:
		e.cancelSend(op, cause)
		return
	case op.list == &p.starved:
		e.withdraw(op)
	case op == p.arriving.into:
		e.stopFilling(op)
	}
	e.finish(op, cause)
}

// arm has the watcher woken by the next event, and reports whether all is quiet.
func (e *endpoint) arm() bool {
	interest := fabric.UrgentFrames
	if e.sleepers > 0 {
		interest = fabric.AllFrames
	}
	quiet := true
	for _, network := range e.networks {
		quiet = network.Arm(interest) && quiet
	}
	if len(e.networks) > 0 {
		e.alarm.set()
	}
	return !e.poll() && quiet
}

func (e *endpoint) check() {
	e.checkDue.Store(false)
	for _, network := range e.networks {
		network.Check()
	}
}

func (e *endpoint) checkIfDue() {
	if e.checkDue.Load() {
		e.check()
	}
}
