package cpu

import (
	"context"
	"sync"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type operation struct {
	work func() error
	// always is set for what others wait on, which a failure must not skip.
	always bool
}

// stream has a goroutine only while it has work.
type stream struct {
	owner     *processor
	capturing bool // queue is a graph's step, and nothing runs it

	mu       sync.Mutex
	queue    []operation
	running  bool
	closed   bool
	failure  error
	watchers []chan<- struct{}
}

func (s *stream) Handle() uintptr { return 0 }

// Device implements backend.Owned.
func (s *stream) Device() device.Device { return s.owner }

func (s *stream) enqueue(op operation) error {
	if err := s.owner.check(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return backend.Closed("stream")
	}
	s.queue = append(s.queue, op)
	if !s.running && !s.capturing {
		s.running = true
		go s.drain(nil)
	}
	return nil
}

// drain runs the queue, given the result of the operation before.
func (s *stream) drain(result error) {
	emptied := false
	defer func() {
		if !emptied {
			go s.drain(backend.ErrGoexit)
		}
	}()
	for work := s.next(result); work != nil; work = s.next(result) {
		result = protect(work)
	}
	emptied = true
}

// next notes a result and returns the work to do, or nil once the stream is idle.
func (s *stream) next(result error) func() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = result
	}
	for len(s.queue) > 0 {
		op := s.queue[0]
		s.queue[0] = operation{}
		s.queue = s.queue[1:]
		if op.work != nil && (s.failure == nil || op.always) {
			return op.work
		}
	}
	s.running = false
	s.wakeWatchers()
	return nil
}

func (s *stream) wakeWatchers() {
	for _, wake := range s.watchers {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	s.watchers = s.watchers[:0]
}

// NotifyIdle implements backend.Notifier.
func (s *stream) NotifyIdle(wake chan<- struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, wake)
	if !s.running {
		s.wakeWatchers()
	}
}

func (s *stream) Idle() (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.capturing:
		return true, backend.ErrCapturing
	case s.closed:
		return true, backend.Closed("stream")
	case s.running:
		return false, nil
	}
	failure := s.failure
	s.failure = nil
	return true, failure
}

func (s *stream) Sync(ctx context.Context) error {
	for {
		if idle, err := s.Idle(); idle {
			return err
		}
		wake := make(chan struct{}, 1)
		s.NotifyIdle(wake)
		select {
		case <-wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *stream) Close() error {
	if s.capturing {
		return backend.ErrCapturing
	}
	if s.closed {
		return nil
	}
	err := s.Sync(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return err
}
