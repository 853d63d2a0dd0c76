package match

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// A wait that has stopped polling is looked at after firstRound, and then half as
// often each time. Nothing is decided by these times.
const (
	firstRound   = 25 * time.Millisecond
	longestRound = 2 * time.Second
)

// dormitory holds the goroutines that have stopped polling.
type dormitory struct {
	beds      list.List // of *bed, oldest first
	timedBeds int
	callBeds  int

	rounds     *time.Timer
	interval   time.Duration // until the next round; 0 if none is due
	published  *bed
	roundIsDue time.Duration // on the clock
}

// bed is one goroutine's sleep.
type bed struct {
	op    *operation
	alarm chan struct{}
	since time.Duration // on the clock
}

// Sleep implements fabric.Port.
func (port *Port) Sleep(ctx context.Context, call string, member, tag int, isOver func() bool) error {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if isOver() {
		return nil
	}
	if err := port.admit(tag); err != nil {
		return err
	}
	op := e.newOperation(port, nil, fabric.Header{Tag: tag}, nil)
	defer e.recycle(op)
	if member != fabric.Anyone {
		op.peer = port.peer(member)
		if err := port.absence(op.peer); err != nil {
			return err
		}
	}
	op.call = call
	port.sleeping.push(op)
	if e.sleep(ctx, op); !op.done {
		e.finish(op, ctx.Err())
	}
	return op.err
}

// sleep lets go of the lock until op is done or ctx ends.
func (e *Endpoint) sleep(ctx context.Context, op *operation) {
	b := &bed{op: op, alarm: make(chan struct{}), since: clock()}
	op.bed = b
	place := e.beds.PushBack(b)
	if _, isTimed := ctx.Deadline(); isTimed && op.header.Kind&fabric.Credited != 0 {
		e.timedBeds++
		defer func() { e.timedBeds-- }()
	}
	if op.specificity() < mostSpecific {
		e.callBeds++
		defer func() { e.callBeds-- }()
	}
	e.watchPeers(op)
	e.planRound(firstRound)
	quiet := e.arm()
	if e.mu.Unlock(); !quiet {
		e.Wake()
	}
	select {
	case <-b.alarm:
	case <-ctx.Done():
	}
	e.mu.Lock()
	e.beds.Remove(place)
	if op.bed = nil; e.published == b {
		e.publish(nil)
		e.planRound(firstRound)
	}
	if clock()-b.since < longestSpin && !e.Crowded && !e.SharesProcess {
		e.patience = min(2*e.patience, longestSpin)
	} else {
		e.patience = spinThenSleep
	}
}

// watchPeers makes sure that a sleeper hears if those it waits for leave.
func (e *Endpoint) watchPeers(op *operation) {
	switch port := op.port; {
	case op.fromAnyone && len(port.watched) < port.group.size-1:
		for member := range port.group.size {
			port.watch(port.peer(member))
		}
	case port != nil && op.peer != nil && port.group.ids != nil: // the whole job's ports close only with a bye
		port.watch(op.peer)
	}
}

// planRound has the sleepers looked at after a time, unless that is due sooner.
func (e *Endpoint) planRound(after time.Duration) {
	due := clock() + after
	if e.interval != 0 && e.roundIsDue <= due {
		return
	}
	e.interval, e.roundIsDue = after, due
	if e.rounds == nil {
		e.rounds = time.AfterFunc(after, e.makeRound)
	} else {
		e.rounds.Reset(after)
	}
}

// makeRound publishes the most telling wait, and calls the Stalled hooks.
func (e *Endpoint) makeRound() {
	e.mu.Lock()
	defer e.unlock()
	var telling *bed
	var stalled []*Port
	next, now := time.Duration(0), clock()
	for place := e.beds.Front(); place != nil; place = place.Next() {
		b := place.Value.(*bed)
		if now-b.since < firstRound {
			next = firstRound
			break
		}
		if b.op.done {
			continue
		}
		if telling == nil || b.op.specificity() > telling.op.specificity() {
			telling = b
		}
		if port := b.op.port; port != nil && port.hooks.Stalled != nil && !slices.Contains(stalled, port) {
			stalled, next = append(stalled, port), min(2*e.interval, longestRound)
		}
	}
	e.publish(telling)
	if e.interval = 0; next != 0 {
		e.planRound(next)
	}
	for _, port := range stalled {
		port.hooks.Stalled((*control)(port))
	}
}

// Serving is the call of a locale that waits only to be called.
const Serving = "Main, serving calls"

const mostSpecific = 2

// specificity orders waits by how much they say. A call waits for a function, so
// what that function waits for says more.
func (op *operation) specificity() int {
	switch {
	case op.call == Serving:
		return 0
	case op.header.Kind&fabric.Hooked != 0:
		return 1
	}
	return mostSpecific
}

func (e *Endpoint) publish(b *bed) {
	if b == e.published {
		return
	}
	switch e.published = b; {
	case e.Publish == nil:
	case b == nil:
		e.Publish("")
	default:
		e.Publish(b.op.describe())
	}
}

// describe names a wait as its caller wrote it.
func (op *operation) describe() string {
	if op.port == nil || op.call == Serving || op.header.Kind&(fabric.Credited|fabric.Hooked) == 0 {
		return op.call
	}
	if op.peer == nil {
		return fmt.Sprintf("%s(tag %d)", op.call, op.header.Tag)
	}
	member, _ := op.port.group.member(op.peer.id)
	switch {
	case op.header.Kind&fabric.Hooked != 0:
		return fmt.Sprintf("%s(locale %d)", op.call, member)
	case op.isSend:
		return fmt.Sprintf("%s(to %d, tag %d)", op.call, member, op.header.Tag)
	}
	return fmt.Sprintf("%s(from %d, tag %d)", op.call, member, op.header.Tag)
}

// Activity is what a locale's messages are doing at one moment.
type Activity struct {
	fabric.Traffic
	// IsMoving is set while a message is being written or has partly come.
	IsMoving bool
	// Sleepers counts the waits that have stopped polling. Of those, Timed are for
	// a message and have a deadline, and ForCalls are for a call or its reply.
	Sleepers, Timed, ForCalls int
	// Waiting names the most telling of them, which has lasted for Waited.
	Waiting string
	Waited  time.Duration
}

// Activity returns what the locale's messages are doing.
func (e *Endpoint) Activity() Activity {
	e.mu.Lock()
	defer e.mu.Unlock()
	a := Activity{Traffic: e.traffic, IsMoving: len(e.backlog) > 0 || e.arrivals > 0, Sleepers: e.beds.Len(), Timed: e.timedBeds, ForCalls: e.callBeds}
	if e.published != nil {
		a.Waiting, a.Waited = e.published.op.describe(), clock()-e.published.since
	}
	return a
}
