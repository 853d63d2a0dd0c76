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
	// write takes a piece of a source. Empty data is the source's end.
	write(from source, data []byte, arrived time.Duration) error
	// endAttempt ends all sources.
	endAttempt()
	// flush runs whenever the queue is empty; idle is the total time for which
	// it has been empty. A positive result asks for another call after that time.
	flush(idle time.Duration) (again time.Duration, err error)
	close() error
}

// item is a chunk or, without one, the end of an attempt.
type item struct {
	chunk    *wire.Chunk
	creditor Creditor
	arrived  time.Duration // since Open
}

// progress is how far a sink has got with the locales' bytes.
type progress struct {
	queued   bool          // some wait for the reader
	caughtUp time.Duration // when queued last became false
}

// sink is a destination with its queue. The agents' credit bounds the queue.
type sink struct {
	to     destination
	next   [wire.NumStreams]*sink // where chunks go afterwards, under --tee
	now    func() time.Duration
	failed func(error)
	wake   chan struct{}
	done   chan struct{}
	err    error

	mu      sync.Mutex
	queue   []item
	state   progress
	started bool
	closing bool
}

func newSink(to destination, now func() time.Duration, failed func(error)) *sink {
	return &sink{to: to, now: now, failed: failed, wake: make(chan struct{}, 1), done: make(chan struct{})}
}

func (s *sink) put(it item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, it)
	if it.chunk != nil && it.chunk.Locale != self.locale {
		s.state.queued = true
	}
	s.wakeWriter()
}

func (s *sink) progress() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// close has the sink write what is queued and then close done.
func (s *sink) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
	s.wakeWriter()
}

func (s *sink) wakeWriter() {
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
			s.noteFlushed()
			return
		case len(batch) == 0:
			idle += s.flushAndWait(idle)
		}
	}
}

// deliver discards after a failure, so that the job can still drain and end.
func (s *sink) deliver(it item) {
	if it.chunk == nil {
		s.endAttempt()
		return
	}
	if s.err == nil {
		s.check(s.to.write(source{it.chunk.Stream, it.chunk.Locale}, it.chunk.Data, it.arrived))
	}
	if next := s.next[it.chunk.Stream]; next != nil {
		next.put(it)
		return
	}
	if it.creditor != nil {
		it.creditor.Credit(it.chunk.Stream, it.chunk.Cost())
	}
	it.chunk.Release()
}

func (s *sink) endAttempt() {
	s.to.endAttempt()
	for _, next := range s.next {
		if next != nil {
			next.put(item{})
		}
	}
}

// flushAndWait returns how long it waited for more to do.
func (s *sink) flushAndWait(idle time.Duration) time.Duration {
	var alarm <-chan time.Time
	if s.err == nil {
		again, err := s.to.flush(idle)
		if s.check(err); again > 0 {
			alarm = time.After(again)
		}
	}
	s.noteFlushed()
	start := time.Now()
	select {
	case <-s.wake:
	case <-alarm:
	}
	return time.Since(start)
}

func (s *sink) noteFlushed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.queued && len(s.queue) == 0 {
		s.state.queued, s.state.caughtUp = false, s.now()
	}
}

func (s *sink) check(err error) {
	if s.err = err; err != nil {
		s.failed(err)
	}
}
