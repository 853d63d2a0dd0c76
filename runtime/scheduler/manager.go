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
	ready      maxHeap
	flights    []flight // oldest first
	admitted   uint64   // numbers the tasks in submission order
	unfinished int
	draining   bool
	starved    bool // the pool had no stream
	notified   bool // streams report their own end
}

// flight is a task whose work is on the device.
type flight struct {
	task   *Future
	lease  streampool.Lease
	urgent bool
	span   trace.Range
	err    error // from Run
}

func newManager(s *Scheduler, options Options) *manager {
	return &manager{Scheduler: s, lanes: newLanes(s.pool, options.MaxInFlight), contexts: watchlist{rouse: s.rouse}}
}

func (m *manager) run() {
	var backoff poll.Backoff
	for m.admit(); !m.draining || m.unfinished > 0; m.admit() {
		if m.startNext() || m.retireOne() {
			backoff = poll.Backoff{}
			continue
		}
		m.releaseSpares()
		if m.starved || len(m.flights) > 0 && !m.notified {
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
	old := len(m.ready)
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
	m.ready.restore(old)
}

// enqueue ends at once a task that has nothing to run.
func (m *manager) enqueue(f *Future) {
	failure := f.inherited.Load()
	if f.run != nil && failure == nil {
		m.ready = append(m.ready, ranked{f.priority, f.order, f})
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
	if len(m.ready) == 0 {
		return false
	}
	urgent, room := m.choose(m.ready[0].priority, m.flights)
	if !room {
		return false
	}
	lease, err := m.acquire(urgent)
	if errors.Is(err, streampool.ErrExhausted) {
		m.starved = true
		return false
	}
	task := m.ready.pop()
	if live := m.contexts.claim(task); !live || err != nil {
		if live {
			task.finish(err)
		}
		m.unfinished--
		lease.Release()
		return true
	}
	m.flights = append(m.flights, flight{task: task, lease: lease, urgent: urgent, span: trace.Start(cmp.Or(task.name, "task"))})
	m.launch(&m.flights[len(m.flights)-1])
	return true
}

func (m *manager) launch(f *flight) {
	stream := f.lease.Stream()
	returned := false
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
	f.err = f.task.run(stream)
	returned = true
}

// retireOne ends the first task whose stream is idle. With short tasks the
// first question, about the oldest, is the only one.
func (m *manager) retireOne() bool {
	for i, f := range m.flights {
		idle, err := f.lease.Stream().Idle()
		if !idle {
			continue
		}
		m.flights = slices.Delete(m.flights, i, i+1)
		f.span.End()
		m.keep(f, err == nil && len(m.ready) > 0)
		f.task.finish(cmp.Or(f.err, err))
		m.unfinished--
		return true
	}
	return false
}
