package cpu

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type event struct {
	owner  *processor
	latest atomic.Pointer[mark]
	closed atomic.Bool
}

// mark is one Record of an event. Its fields are set before reached is closed.
type mark struct {
	reached chan struct{}
	at      time.Time
	failure error // of the work before it, which must fail those who wait
}

func (s *stream) ownEvent(e device.Event) (*event, error) {
	if s.capturing {
		return nil, backend.ErrCapturing
	}
	return s.owner.ownEvent(e)
}

func (p *processor) ownEvent(e device.Event) (*event, error) {
	own, ok := e.(*event)
	if !ok || own.owner != p {
		return nil, backend.Foreign("event")
	}
	return own, own.check()
}

func (e *event) check() error {
	if e.closed.Load() {
		return backend.Closed("event")
	}
	return nil
}

func (s *stream) Record(e device.Event) error {
	own, err := s.ownEvent(e)
	if err != nil {
		return err
	}
	m := &mark{reached: make(chan struct{})}
	err = s.enqueue(operation{always: true, work: func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		m.at, m.failure = time.Now(), s.failure
		close(m.reached)
		return nil
	}})
	if err == nil {
		own.latest.Store(m)
	}
	return err
}

func (s *stream) WaitFor(e device.Event) error {
	own, err := s.ownEvent(e)
	if err != nil {
		return err
	}
	m := own.latest.Load()
	return s.enqueue(operation{work: func() error { return m.wait(context.Background()) }})
}

func (m *mark) passed() bool {
	select {
	case <-m.reached:
		return true
	default:
		return false
	}
}

func (m *mark) wait(ctx context.Context) error {
	if m == nil {
		return nil
	}
	select {
	case <-m.reached:
	case <-ctx.Done():
		if !m.passed() {
			return ctx.Err()
		}
	}
	return m.failure
}

func (e *event) Sync(ctx context.Context) error {
	if err := e.check(); err != nil {
		return err
	}
	return e.latest.Load().wait(ctx)
}

func (e *event) Since(start device.Event) (time.Duration, error) {
	own, err := e.owner.ownEvent(start)
	if err = cmp.Or(err, e.check()); err != nil {
		return 0, err
	}
	from, to := own.latest.Load(), e.latest.Load()
	if from == nil || to == nil || !from.passed() || !to.passed() {
		return 0, errors.New("an event has no time yet: Record and Sync both first")
	}
	return to.at.Sub(from.at), nil
}

func (e *event) Close() error {
	e.closed.Store(true)
	return nil
}

func (e *event) Handle() uintptr { return 0 }
