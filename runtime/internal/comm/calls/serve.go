package calls

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/span"
)

// served is a call that runs here, and that call's context.
type served struct {
	service  *Service
	children map[callID]context.Context // the calls that it waits for in turn; the service's lock guards them

	isOver atomic.Bool
	inner  atomic.Pointer[cancellable] // made when first needed, as most calls only look at Err
}

type cancellable struct {
	context.Context
	cancel context.CancelFunc
}

func (call *served) context() context.Context {
	if call.inner.Load() == nil {
		made := new(cancellable)
		made.Context, made.cancel = context.WithCancel(context.Background())
		call.inner.CompareAndSwap(nil, made)
	}
	inner := call.inner.Load()
	if call.isOver.Load() {
		inner.cancel()
	}
	return inner.Context
}

func (call *served) cancel() {
	call.isOver.Store(true)
	if inner := call.inner.Load(); inner != nil {
		inner.cancel()
	}
}

func (*served) Deadline() (deadline time.Time, isSet bool) { return deadline, false }

func (call *served) Done() <-chan struct{} { return call.context().Done() }

func (call *served) Err() error {
	if !call.isOver.Load() {
		return nil
	}
	return call.context().Err()
}

// Value gives the served call itself for its Service.
func (call *served) Value(key any) any {
	if key == any(call.service) {
		return call
	}
	return call.context().Value(key)
}

// servedUnder returns the call from whose context ctx is derived, or nil.
func (s *Service) servedUnder(ctx context.Context) *served {
	call, _ := ctx.Value(s).(*served)
	return call
}

// serve starts a call. The caller holds the lock.
func (s *Service) serve(id callID, check uint32, request []byte) {
	if s.closed {
		return // the caller will hear of that
	}
	call := &served{service: s}
	s.running[id] = call
	go func() {
		growStack(false)
		s.run(call, id, check, request)
	}()
}

var errGoexit = errors.New("the function ended its goroutine without returning")

func (s *Service) run(call *served, id callID, check uint32, request []byte) {
	name, arg := fabric.CutField(request)
	var serving span.Span
	if span.IsTracing() {
		serving = span.StartServing(name, s.port.JobID(id.member()), s.port.JobID(s.self), id.number())
	}
	reply, err := []byte(nil), errGoexit
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v\n\n%s", problem, debug.Stack())
		}
		if span.IsTracing() {
			serving.EndServing(s.port.JobID(id.member()), s.port.JobID(s.self), id.number())
		}
		s.answer(id, reply, err)
		call.cancel()
	}()
	reply, err = s.function(call, name, check, arg)
}

// growStack has a new goroutine's stack grow while there is little to move.
// Halfway through a reply, that took longer than the rest of the call. The room is
// reserved even though it is never used, which would cost the time to clear it.
//
//go:noinline
func growStack(isUsed bool) {
	if isUsed {
		var room [4 << 10]byte
		runtime.KeepAlive(&room)
	}
}

func (s *Service) answer(id callID, reply []byte, err error) {
	header := fabric.Header{Kind: kindReply, Tag: id.number()}
	if err != nil {
		header.Check, reply = replyFailed, encodeError(err)
	}
	s.port.Tell(id.member(), header, reply)
	s.port.Expect() // the next call is likely to follow at once
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.running, id); len(s.running) == 0 && s.idle != nil {
		close(s.idle)
		s.idle = nil
	}
}

// IsServing reports whether any call runs here.
func (s *Service) IsServing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running) > 0
}

// Idle returns a channel that is closed as soon as no call runs here.
func (s *Service) Idle() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil {
		return s.idle
	}
	idle := make(chan struct{})
	if len(s.running) == 0 {
		close(idle)
	} else {
		s.idle = idle
	}
	return idle
}
