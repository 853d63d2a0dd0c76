package scheduler

import (
	"cmp"
	"errors"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/poll"
	"github.com/golaunch/golaunch/runtime/streampool"
	"github.com/golaunch/golaunch/runtime/trace"
)

// manager is the state of one goroutine, and so has no lock.
type manager struct {
	*Scheduler
	lanes
	contexts watchlist

	batch      []*Future
	ready      readyQueue
	admitted   uint64 // numbers the tasks in submission order
	unfinished int
	draining   bool
	starved    bool // the pool had no stream
	notified   bool // streams report their own end
}

func newManager(s *Scheduler, options Options) *manager {
	return &manager{Scheduler: s, lanes: newLanes(s.pool, options.MaxInFlight), contexts: watchlist{rouse: s.rouse}}
}

func (m *manager) run() {
	var backoff poll.Backoff
	for m.admit(); !m.draining || m.unfinished > 0; m.admit() {
		if m.startNext() || m.retire() {
			backoff = poll.Backoff{}
			continue
		}
		m.releaseSpares()
		if m.starved || len(m.busy) > 0 && !m.notified {
			backoff.Pause(m.wake, nil)
		} else {
			<-m.wake
		}
	}
	m.closeLanes()
	close(m.stopped)
}

// admit moves what was handed over into the heap.
func (m *manager) admit() {
	var leave *Future
	if m.closing.Load() {
		leave, m.draining = sealed, true
	}
	m.batch = m.submitted.detach(m.batch[:0], leave)
	m.unfinished += len(m.batch)
	for _, f := range slices.Backward(m.batch) {
		f.order = m.admitted
		m.admitted++
		m.contexts.add(f)
		if f.unblock(nil) {
			m.enqueue(f)
		}
	}
	clear(m.batch)
	m.contexts.cancelEnded()
	// Ending a task here can unblock more, down a whole chain.
	for m.unblocked.head.Load() != nil {
		m.batch = m.unblocked.detach(m.batch[:0], nil)
		for _, f := range m.batch {
			m.enqueue(f)
		}
		clear(m.batch)
	}
	m.ready.restore()
}

// enqueue ends at once a task that has nothing to run.
func (m *manager) enqueue(f *Future) {
	failure := f.inherited.Load()
	if f.run != nil && failure == nil {
		m.ready.add(f)
		return
	}
	m.unfinished--
	switch {
	case !m.contexts.claim(f):
	case failure != nil:
		f.skip(failure)
	default:
		f.finish(nil)
	}
}

// startNext takes the top task off the heap, if there is room for it.
func (m *manager) startNext() bool {
	m.starved = false
	if m.ready.empty() {
		return false
	}
	task := m.ready.top()
	var (
		on  *lane
		err error
	)
	if !task.ended() {
		on, err = m.find(kind{task.name, task.priority})
		if m.starved = errors.Is(err, streampool.ErrExhausted); m.starved || on == nil && err == nil {
			return false
		}
	}
	m.ready.pop()
	switch {
	case !m.contexts.claim(task): // a lane left empty is retired like any other
		m.unfinished--
	case err != nil:
		task.finish(err)
		m.unfinished--
	default:
		m.launch(task, on)
	}
	return true
}

func (m *manager) launch(task *Future, on *lane) {
	m.launches++
	on.flights = append(on.flights, flight{task: task, span: trace.Start(cmp.Or(task.name, "task"))})
	f, stream, returned := &on.flights[len(on.flights)-1], on.lease.Stream(), false
	defer func() {
		if value := recover(); value != nil {
			f.err = backend.Panicked(value)
		} else if !returned {
			f.err = backend.ErrGoexit
			defer func() { go m.run() }() // this goroutine is lost
		}
		if notifier, ok := stream.(backend.Notifier); ok {
			m.notified = true
			notifier.NotifyIdle(m.wake)
		}
	}()
	f.err = task.run(stream)
	returned = true
}

// retire ends the tasks of one lane that has finished.
func (m *manager) retire() bool {
	done, err := m.finished()
	if done == nil {
		return false
	}
	for _, f := range done.flights {
		f.span.End()
		if f.err == nil {
			f.err = err
		}
		f.task.finish(f.err)
	}
	m.unfinished -= len(done.flights)
	m.vacate(done, err == nil && !m.ready.empty())
	return true
}
