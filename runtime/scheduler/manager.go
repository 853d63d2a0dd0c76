package scheduler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/poll"
	"github.com/golaunch/golaunch/runtime/streampool"
	"github.com/golaunch/golaunch/runtime/trace"
)

// manager is the state of one goroutine, and so has no lock.
type manager struct {
	*Scheduler
	lanes
	contexts  watchlist
	following following
	cores     *coreWatch // nil unless the CPU's tasks may overflow

	batch      []*Future
	ready      readyQueue
	admitted   uint64 // numbers the tasks in submission order
	unfinished int
	draining   bool
	starved    bool // the pool had no stream
	notified   bool // streams report their own end
}

func newManager(s *Scheduler, options Options) *manager {
	m := &manager{Scheduler: s, lanes: newLanes(s.pool, options.MaxInFlight)}
	m.contexts = watchlist{rouse: s.rouse, cancel: m.cancel}
	if options.MaxInFlight > 0 {
		return m
	}
	d := s.pool.Device()
	if orderer, ok := d.(backend.Orderer); ok {
		m.following, m.timed = following{device: orderer, depths: map[string]*depth{}}, true
	}
	if d.Info().Kind == device.CPU {
		m.cores = newCoreWatch(d.Info().Queues)
	}
	return m
}

func (m *manager) run() {
	var backoff poll.Backoff
	for m.admit(); !m.draining || m.unfinished > 0; m.admit() {
		if m.step() {
			backoff = poll.Backoff{}
			continue
		}
		m.releaseSpares()
		switch {
		case m.starved || len(m.busy) > 0 && !m.notified:
			backoff.Pause(m.wake, nil)
		case m.cores != nil && !m.ready.empty():
			// A task that has just ended leaves a core idle too, so that comes first.
			m.overflow = m.cores.awaitIdle(m.wake, m.launches) && !m.retireLane()
		default:
			<-m.wake
		}
	}
	m.closeLanes()
	m.following.close()
	close(m.stopped)
}

// step reports whether there was anything to do.
func (m *manager) step() bool {
	if m.startNext() {
		return true
	}
	// Both, or a quick chain would hide the end of every other task.
	marked := m.retireMarked()
	return m.retireLane() || marked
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
		f.order, f.stage = m.admitted, blocked
		m.admitted++
		m.contexts.add(f)
		if len(f.after) == 0 || f.unblock(nil) {
			m.enqueue(f)
		} else {
			m.offer(f)
		}
	}
	clear(m.batch)
	m.contexts.cancelEnded()
	// Ending a task here can unblock more, down a whole chain.
	for m.unblocked.holdsTasks() {
		m.batch = m.unblocked.detach(m.batch[:0], nil)
		for _, f := range m.batch {
			m.enqueue(f)
		}
		clear(m.batch)
	}
	m.ready.restore()
	m.following.queue.restore()
}

// enqueue takes a task whose dependencies have all ended.
func (m *manager) enqueue(f *Future) {
	switch {
	case f.stage == over:
	case f.stage == inFlight: // its last dependency was another scheduler's, whose word came late
	case f.stage == landed:
		m.conclude(f)
	case f.run != nil && f.inherited.Load() == nil:
		f.stage = ready
		m.ready.add(f)
	case m.contexts.claim(f):
		m.conclude(f)
	}
}

// conclude ends a task with a dependency's failure, or else its own result.
func (m *manager) conclude(f *Future) {
	f.stage = over
	m.unfinished--
	if failure := f.inherited.Load(); failure != nil {
		f.skip(failure)
		return
	}
	dependants := f.dependants.Load()
	f.finish(f.result)
	m.offerAll(dependants)
}

// cancel ends a task that has not started.
func (m *manager) cancel(f *Future, cause error) {
	wasReady := f.stage == ready
	f.stage = over
	m.unfinished--
	f.finish(cause)
	if wasReady {
		m.ready.noteEnded()
	}
}

// startNext takes the top task off its heap, if there is room for it.
func (m *manager) startNext() bool {
	m.starved = false
	task := m.ready.first(ready)
	if follower := m.following.queue.first(offered); follower != nil && (task == nil || rank(follower).before(rank(task))) {
		m.startFollower(m.following.queue.pop())
		return true
	}
	if task == nil {
		return false
	}
	on, err := m.find(kind{task.name, task.priority})
	if m.starved = errors.Is(err, streampool.ErrExhausted); m.starved || on == nil && err == nil {
		return false
	}
	m.ready.pop()
	switch {
	case !m.contexts.claim(task): // a lane left empty is retired like any other
	case err != nil:
		task.result = err
		m.conclude(task)
	default:
		m.launch(task, on)
		if on.batch > 1 && !m.hasRoom() {
			on.gather()
			m.fillBatch(on)
			on.flush()
		}
	}
	return true
}

// fillBatch gives the newest lane the tasks that startNext would give it one by one.
func (m *manager) fillBatch(on *lane) {
	for range m.ready.countAlike(on.kind, on.batch-len(on.flights)) {
		if m.submitted.holdsTasks() || m.unblocked.holdsTasks() || !m.following.queue.empty() {
			return // one of those may come first
		}
		task := m.ready.pop()
		if !m.contexts.claim(task) {
			return
		}
		m.launch(task, on)
	}
}

func (m *manager) launch(task *Future, on *lane) {
	m.launches++
	task.stage = inFlight
	name := task.name
	if name == "" {
		name = "task"
	}
	on.flights = append(on.flights, flight{task: task, span: trace.Start(name)})
	on.unmarked++
	returned := false
	defer func() {
		if !returned {
			on.flush()
			if value := recover(); value != nil {
				task.result = backend.Panicked(value)
			} else {
				task.result = backend.ErrGoexit
				defer func() { go m.run() }() // this goroutine is lost
			}
		}
		if on.notifier != nil {
			m.notified = true
			on.notifier.NotifyIdle(m.wake)
		}
	}()
	var hostUses uint64
	if on.watcher != nil {
		hostUses = on.watcher.HostUses()
	}
	task.result = task.run(on.stream)
	returned = true
	if on.watcher != nil && task.result == nil && on.watcher.HostUses() == hostUses {
		task.lane = on
		m.offerAll(task.dependants.Load())
	}
}

// retireLane ends the tasks of one lane that has finished.
func (m *manager) retireLane() bool {
	done, err := m.finished()
	if done == nil {
		return false
	}
	if err != nil && len(done.flights) > 1 {
		err = fmt.Errorf("%w (the fault may be another task's, as %d were on the stream; MaxInFlight 1 tells them apart)", err, len(done.flights))
	}
	m.land(done, len(done.flights), err)
	m.vacate(done, err == nil && (!m.ready.empty() || m.unblocked.holdsTasks()))
	return true
}

// land ends the first count tasks of a lane, whose work is over.
func (m *manager) land(on *lane, count int, failure error) {
	m.following.learn(on, count)
	for _, f := range on.flights[:count] {
		f.span.End()
		if f.end != nil {
			m.following.recycle(f.end)
			on.markers--
		}
		task := f.task
		task.stage, task.lane = landed, nil
		if task.result == nil {
			task.result = failure
		}
		if task.blockers.Load() == 0 {
			m.conclude(task)
		}
	}
	for _, follower := range on.parked {
		m.offer(follower)
	}
	on.parked = slices.Delete(on.parked, 0, len(on.parked))
}
