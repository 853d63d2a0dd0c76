package collective

import (
	"context"
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// OutOfStep is why a team's collectives fail for good. Locales pass it on as it is.
type OutOfStep string

func (e OutOfStep) Error() string { return string(e) }

// abandonment says that this locale has given up the collectives from a number on.
type abandonment struct {
	from      int
	cause     error
	announced chan struct{}
}

// abandon gives up the collectives. One locale alone cannot be out of step.
func (t *Team) abandon(from int, cause error) {
	if _, passedOn := errors.AsType[OutOfStep](cause); !passedOn {
		cause = OutOfStep(fmt.Sprintf("locale %d gave up a collective, so the locales are out of step: %v", t.ID, cause))
	}
	a := &abandonment{from, cause, make(chan struct{})}
	if t.Locales > 1 && t.closed.Load() == nil && t.abandoned.CompareAndSwap(nil, a) {
		go t.announce(a)
	}
}

// announce tells the other locales, so that none is left waiting.
func (t *Team) announce(a *abandonment) {
	defer close(a.announced)
	switch {
	case t.Join(context.Background()) != nil:
	case t.route.Unreachable != nil:
		_ = t.turn.take(context.Background()) // an earlier collective may still be running
		t.route.Relay.Abandon(a.cause)
		t.turn.give()
	default:
		t.port.Control(func(c fabric.Control) { t.broken.spread(c, a.from, a.cause) })
	}
}

// Announced returns nil unless this locale has given up a collective. The channel
// is closed once the others have been told.
func (t *Team) Announced() <-chan struct{} {
	if a := t.abandoned.Load(); a != nil {
		return a.announced
	}
	return nil
}

// IsStalled reports whether a collective sleeps.
func (t *Team) IsStalled() (isStalled bool) {
	t.port.Control(func(c fabric.Control) { isStalled = c.HasSleeper() })
	return isStalled
}

// FailIfStalled puts the team out of step if a collective sleeps that can never
// end. Explain is given its description. The team must stand still meanwhile.
func (t *Team) FailIfStalled(explain func(called string) string) {
	t.port.Control(func(c fabric.Control) {
		if c.HasSleeper() {
			t.broken.spread(c, t.round.number, OutOfStep(explain(t.round.called())))
		}
	})
}

// brokenness is what a locale has heard of abandonments. Only hooks touch it.
type brokenness struct {
	neighbours []int
	from       int // the first collective that must fail, if there is a cause
	cause      error
}

// spread fails the collectives from a number on, here and, by way of the
// neighbours, on every other locale. Earlier ones may still be finishing there.
func (b *brokenness) spread(c fabric.Control, from int, cause error) {
	if b.cause == nil || from < b.from {
		b.from, b.cause = from, cause
		c.Refuse(from, cause)
		b.tell(c, b.neighbours)
		b.tell(c, c.Linked()) // for those that wait in an Exchange, should a neighbour have died
	}
}

func (b *brokenness) tell(c fabric.Control, members []int) {
	for _, member := range members {
		if b.cause != nil {
			c.Tell(member, fabric.Header{Kind: kindAbandon, Tag: b.from}, []byte(b.cause.Error()))
		}
	}
}
