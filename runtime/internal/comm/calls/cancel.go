package calls

import (
	"context"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// A tree of nested calls can grow as fast as a cancellation goes down it. So the
// hooks pass a cancellation on at once, without waiting for the callers' goroutines.
// Each locale also holds back its new nested calls, until it has heard that the
// cancellations that it passed on have reached the leaves.

// wantsEcho is the Check of a cancellation that was passed on.
const wantsEcho = 1

// cascade is the cancellation of a call that had children.
type cascade struct {
	of       callID
	owesEcho bool
	unechoed int // of its children
}

// cascades is a Service's state for them.
type cascades struct {
	byChild map[callID]*cascade
	settled chan struct{} // closed when byChild is empty again; nil while it is
	gone    map[int]bool  // members that will never echo
}

// adopt makes a call a child of the one that runs here, once no cascade is under way.
func (call *served) adopt(ctx context.Context, child callID) error {
	s := call.service
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.settled != nil && ctx.Err() == nil {
		settled := s.settled
		s.mu.Unlock()
		select {
		case <-settled:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if call.children == nil {
		call.children = map[callID]context.Context{}
	}
	call.children[child] = ctx
	return nil
}

func (call *served) disown(child callID) {
	call.service.mu.Lock()
	defer call.service.mu.Unlock()
	delete(call.children, child)
}

// cancel ends a call's context if it still runs, and those of its children that
// depend on that. The caller holds the lock.
func (s *Service) cancel(c fabric.Control, id callID, owesEcho bool) {
	passing := &cascade{of: id, owesEcho: owesEcho}
	if call := s.running[id]; call != nil {
		call.cancel()
		for child, ctx := range call.children {
			if ctx.Err() != nil && !s.gone[child.member()] {
				delete(call.children, child)
				c.Tell(child.member(), fabric.Header{Kind: kindCancel, Tag: child.number(), Check: wantsEcho}, nil)
				s.byChild[child] = passing
				passing.unechoed++
			}
		}
	}
	if passing.unechoed == 0 {
		passing.end(c)
	} else if s.settled == nil {
		s.settled = make(chan struct{})
	}
}

func (p *cascade) end(c fabric.Control) {
	if p.owesEcho {
		c.Tell(p.of.member(), fabric.Header{Kind: kindEcho, Tag: p.of.number()}, nil)
	}
}

// takeEcho notes that a child and all below it are cancelled. The caller holds the lock.
func (s *Service) takeEcho(c fabric.Control, child callID) {
	passing := s.byChild[child]
	if passing == nil {
		return
	}
	if passing.unechoed--; passing.unechoed == 0 {
		passing.end(c)
	}
	if delete(s.byChild, child); len(s.byChild) == 0 {
		close(s.settled)
		s.settled = nil
	}
}

// cancelCallsOf acts on the departure of a member.
func (s *Service) cancelCallsOf(c fabric.Control, member int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gone[member] = true
	for id := range s.running {
		if id.member() == member {
			s.cancel(c, id, false)
		}
	}
	for child := range s.byChild {
		if child.member() == member {
			s.takeEcho(c, child)
		}
	}
}
