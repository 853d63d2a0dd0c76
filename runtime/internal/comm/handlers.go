package comm

import (
	"context"
	"errors"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/comm/calls"
)

// Handler answers a call. It may keep arg, and must not change its result later.
// The check is the caller's, for telling that both mean the same types.
type Handler func(ctx context.Context, l Locale, check uint32, arg []byte) ([]byte, error)

var handlers = struct {
	sync.RWMutex
	byName map[string]Handler
}{byName: map[string]Handler{}}

// Handle makes this process answer calls of a name, unless it does already.
func Handle(name string, handler Handler) bool {
	handlers.Lock()
	defer handlers.Unlock()
	_, taken := handlers.byName[name]
	if !taken {
		handlers.byName[name] = handler
	}
	return !taken
}

// NewCall begins the request for a call. The caller appends about room bytes of
// argument.
func NewCall(name string, room int) []byte { return calls.NewRequest(name, room) }

// Call sends a request from NewCall, and returns the reply, in buffer if it fits.
func (s *Session) Call(ctx context.Context, to int, check uint32, request, buffer []byte) ([]byte, error) {
	if err := s.Reach(ctx, to); err != nil {
		return nil, err
	}
	return s.calls.Call(ctx, to, check, request, buffer)
}

var errUnregistered = errors.New("it is not registered there; register it at package level in every locale's program")

func (s *Session) answer(ctx context.Context, name []byte, check uint32, arg []byte) ([]byte, error) {
	handlers.RLock()
	handler := handlers.byName[string(name)]
	handlers.RUnlock()
	if handler == nil {
		return nil, errUnregistered
	}
	return handler(ctx, s.owner, check, arg)
}
