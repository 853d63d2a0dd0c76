// Package output delivers the locales' streams: merged by whole lines, to a
// file for each locale, or as one trace.
//
// Each destination is written by a goroutine of its own, so a stalled reader
// holds up only the streams that lead to it.
package output

import (
	"sync"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Creditor is told when a chunk has been dealt with.
type Creditor interface {
	Credit(stream wire.Stream, cost int)
}

// source is one stream of one locale.
type source struct {
	stream wire.Stream
	locale int
}

// self is the source of golaunch's own messages.
var self = source{stream: wire.Stderr, locale: -1}

// destination is where a sink's data goes.
type destination interface {
	// write takes a piece of a source. Empty data is its end.
	write(from source, data []byte) error
	// flush runs whenever the queue is empty; idle is how long it has been so
	// in all. A positive result asks for another call after that time.
	flush(idle time.Duration) (again time.Duration, err error)
	close() error
}

type item struct {
	chunk    *wire.Chunk
	creditor Creditor
}

// sink is a destination with its queue. The agents' credit bounds the queue.
type sink struct {
	to     destination
	failed func(error)
	wake   chan struct{}
	done   chan struct{}
	err    error

	mu      sync.Mutex
	queue   []item
	started bool
	closing bool
}

func newSink(to destination, failed func(error)) *sink {
	return &sink{to: to, failed: failed, wake: make(chan struct{}, 1), done: make(chan struct{})}
}

func (s *sink) put(chunk *wire.Chunk, creditor Creditor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, item{chunk, creditor})
	s.rouse()
}

// close has the sink write what is queued and then close done.
func (s *sink) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
	s.rouse()
}

func (s *sink) rouse() {
	if !s.started {
		s.started = true
		go s.run()
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *sink) run() {
	defer close(s.done)
	var batch []item
	var idle time.Duration
	for {
		s.mu.Lock()
		batch, s.queue = s.queue, batch[:0]
		closing := s.closing
		s.mu.Unlock()
		for _, it := range batch {
			s.deliver(it)
		}
		clear(batch)
		switch {
		case closing:
			if s.err == nil {
				s.check(s.to.close())
			}
			return
		case len(batch) == 0:
			idle += s.rest(idle)
		}
	}
}

// deliver discards after a failure, so that the job can still drain and end.
func (s *sink) deliver(it item) {
	if s.err == nil {
		s.check(s.to.write(source{it.chunk.Stream, it.chunk.Locale}, it.chunk.Data))
	}
	if it.creditor != nil {
		it.creditor.Credit(it.chunk.Stream, it.chunk.Cost())
	}
	it.chunk.Release()
}

// rest flushes, waits for more to do, and returns how long it waited.
func (s *sink) rest(idle time.Duration) time.Duration {
	var alarm <-chan time.Time
	if s.err == nil {
		again, err := s.to.flush(idle)
		if s.check(err); again > 0 {
			alarm = time.After(again)
		}
	}
	start := time.Now()
	select {
	case <-s.wake:
	case <-alarm:
	}
	return time.Since(start)
}

func (s *sink) check(err error) {
	if s.err = err; err != nil {
		s.failed(err)
	}
}
