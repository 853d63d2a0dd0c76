package comm

import (
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// abandonment says that the collectives fail from a number on.
type abandonment struct {
	from      int
	cause     error
	announced chan struct{}
}

// outOfStep is the cause of an abandonment. Locales pass it on as it is.
type outOfStep string

func (e outOfStep) Error() string { return string(e) }

// abandon gives up the collectives. One locale alone cannot be out of step.
func (s *Session) abandon(from int, cause error) {
	if _, passedOn := errors.AsType[outOfStep](cause); !passedOn {
		cause = outOfStep(fmt.Sprintf("locale %d gave up a collective, so the locales are out of step: %v", s.ID, cause))
	}
	a := &abandonment{from, cause, make(chan struct{})}
	if s.Locales == 1 || s.isClosed() || !s.abandoned.CompareAndSwap(nil, a) {
		return
	}
	s.impatient.Store(true)
	s.beginJoin()
	go s.announce(a)
}

// announce tells the other locales, so that none is left waiting.
func (s *Session) announce(a *abandonment) {
	defer close(a.announced)
	switch <-s.joined; {
	case s.joinErr != nil:
	case s.unreachable != nil:
		s.turn <- struct{}{} // an earlier collective may still be running
		s.launcher.abandon(a.cause)
		<-s.turn
	default:
		e := s.endpoint
		e.mu.Lock()
		defer e.unlock()
		e.abandon(a.from, a.cause)
	}
}

// abandon fails the collectives from a number on, here and, by way of the tree,
// on every other locale. Earlier ones may still be finishing there.
func (e *endpoint) abandon(from int, cause error) {
	if from >= e.brokenFrom || e.closed != nil {
		return
	}
	e.brokenFrom, e.brokenCause = from, cause
	for _, p := range e.known {
		fail := func(op *operation) {
			if op != nil && op.isCollective() && op.header.Tag >= from {
				e.cancel(op, cause)
			}
		}
		p.posted.each(fail)
		fail(p.arriving.into)
	}
	for _, id := range e.neighbours {
		e.tellAbandonment(e.peer(id))
	}
}

func (e *endpoint) tellAbandonment(p *peer) {
	if e.brokenCause != nil {
		e.tell(p, fabric.Header{Kind: kindAbandon, Tag: e.brokenFrom}, []byte(e.brokenCause.Error()))
	}
}
