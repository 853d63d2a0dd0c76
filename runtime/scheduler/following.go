package scheduler

import (
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// Learning on the host that a task has ended takes longer than a small kernel.
// So a task whose dependencies are all on the device follows them there: on the
// stream of one, and behind markers of the others.
//
// What the device holds can be neither cancelled nor overtaken. A task is
// therefore followed only as far as others of its name have proved short.
const (
	maxDepth    = 32                     // tasks on a lane that a follower may be behind
	horizon     = 500 * time.Microsecond // how long they may be expected to take
	maxUnmarked = 8                      // tasks in a row that may share a marker
	maxNames    = 1024                   // for which a depth is remembered
)

// following is a manager's state for that. The zero value follows nothing.
type following struct {
	device  backend.Orderer
	queue   readyQueue // tasks whose dependencies are all followable or over
	depths  map[string]*depth
	recent  *depth // a lookup shows beside the cost of a launch
	markers []backend.Marker
}

// depth is how many tasks may be on a lane when one of this name is followed.
type depth struct {
	name  string
	tasks int
}

func (w *following) depthOf(name string) *depth {
	if w.recent != nil && w.recent.name == name {
		return w.recent
	}
	if w.recent = w.depths[name]; w.recent == nil {
		if len(w.depths) == maxNames {
			clear(w.depths)
		}
		w.recent = &depth{name: name}
		w.depths[name] = w.recent
	}
	return w.recent
}

// learn takes the pace of the first count tasks of a lane, which have just ended.
func (w *following) learn(on *lane, count int) {
	if w.device == nil || count == 0 {
		return
	}
	each := max(time.Since(on.began)/time.Duration(count), 1)
	limit := int(min(maxDepth, horizon/each))
	for _, f := range on.flights[:count] {
		d := w.depthOf(f.task.name)
		d.tasks = min(d.tasks+1, limit)
	}
}

// mayShareMarker reports whether the end of a task can be learnt together with
// that of its follower on the same stream, as within a batch. A marker costs a
// tenth of a launch.
func (w *following) mayShareMarker(task, follower *Future) bool {
	awaited := task.done.Load() != nil || task.dependants.Load().next.Load() != nil
	return !awaited && task.name == follower.name && task.lane.unmarked < maxUnmarked && w.depthOf(task.name).tasks == maxDepth
}

// markEnd returns a marker that is reached no sooner than the end of a task.
func (w *following) markEnd(task *Future) (backend.Marker, error) {
	flights := task.lane.flights
	last := len(flights) - 1
	var nearest backend.Marker
	for i := last; ; i-- {
		if flights[i].end != nil {
			nearest = flights[i].end
		}
		if flights[i].task == task {
			break
		}
	}
	if nearest != nil {
		return nearest, nil
	}
	marker, err := w.spareMarker()
	if err != nil {
		return nil, err
	}
	if err := task.lane.stream.Record(marker); err != nil {
		w.recycle(marker)
		return nil, err
	}
	flights[last].end, task.lane.unmarked = marker, 0
	task.lane.markers++
	return marker, nil
}

func (w *following) spareMarker() (backend.Marker, error) {
	last := len(w.markers) - 1
	if last < 0 {
		return w.device.NewMarker()
	}
	marker := w.markers[last]
	w.markers = w.markers[:last]
	return marker, nil
}

func (w *following) recycle(marker backend.Marker) {
	w.markers = append(w.markers, marker)
}

func (w *following) close() {
	for _, marker := range w.markers {
		_ = marker.Close() // it can only repeat a fault that a future has had
	}
}

// offer makes a blocked task a follower if the device can keep its order.
func (m *manager) offer(f *Future) {
	if m.following.device == nil || f.stage != blocked || f.run == nil || f.blockers.Load() == 0 {
		return
	}
	for ; f.followable < len(f.after); f.followable++ {
		dependency := f.after[f.followable].dependency
		if dependency != nil && !dependency.ended() && (dependency.owner != m.Scheduler || dependency.lane == nil) {
			return
		}
	}
	f.stage = offered
	m.following.queue.add(f)
}

func (m *manager) offerAll(dependants *edge) {
	if m.following.device == nil {
		return
	}
	for dependant := range waiting(dependants) {
		if dependant.owner == m.Scheduler {
			m.offer(dependant)
		}
	}
}

// startFollower launches a task behind its dependencies. One that cannot be
// stays blocked, and becomes ready as any other does.
func (m *manager) startFollower(f *Future) {
	f.stage = blocked
	var few [4]*Future
	ahead, ok := f.dependenciesInFlight(few[:0])
	if !ok {
		return
	}
	on, full := m.laneBehind(f, ahead)
	if on == nil {
		if full != nil {
			full.parked = append(full.parked, f)
		}
		return
	}
	for _, dependency := range ahead {
		if dependency.lane == on && m.following.mayShareMarker(dependency, f) {
			continue
		}
		// On the follower's own stream, the marker tells of the dependency's end.
		marker, err := m.following.markEnd(dependency)
		if err == nil && dependency.lane != on {
			err = on.stream.WaitFor(marker)
		}
		if err != nil {
			return
		}
	}
	on.slow, on.highest = true, max(on.highest, f.priority)
	if m.contexts.claim(f) {
		m.launch(f, on)
	}
}

// dependenciesInFlight reports false if there is none, or one has failed or is
// about to end.
func (f *Future) dependenciesInFlight(ahead []*Future) ([]*Future, bool) {
	for i := range f.after {
		switch dependency := f.after[i].dependency; {
		case dependency == nil:
		case dependency.ended():
			if dependency.err != nil {
				return nil, false
			}
		case dependency.lane == nil:
			return nil, false
		default:
			ahead = append(ahead, dependency)
		}
	}
	return ahead, len(ahead) > 0
}

// laneBehind returns the lane for a follower, or else any that is worth waiting for.
func (m *manager) laneBehind(f *Future, ahead []*Future) (on, full *lane) {
	for _, dependency := range ahead {
		behind := dependency.lane
		if depth := m.following.depthOf(dependency.name).tasks; depth == 0 {
			return nil, nil
		} else if len(behind.flights) > depth {
			return nil, behind
		}
		isLast := behind.flights[len(behind.flights)-1].task == dependency
		if isLast && (!behind.urgent || f.priority >= behind.highest) {
			on = behind
		}
	}
	if outranks := m.outranks(f.priority); outranks || on == nil && m.hasRoom() {
		on, _ = m.occupy(kind{f.name, f.priority}, outranks) // the task meets any error again once it is ready
	}
	return on, ahead[0].lane
}

// retireMarked ends the tasks of each lane up to a marker that has been reached.
// It asks about a late one first, since each question costs a third of a launch.
func (m *manager) retireMarked() (retired bool) {
	if m.following.device == nil {
		return false
	}
	for _, on := range m.busy {
		on.advanced = false
		if on.markers == 0 {
			continue
		}
		first := slices.IndexFunc(on.flights, func(f flight) bool { return f.end != nil })
		last := max(first, len(on.flights)*3/4)
		for on.flights[last].end == nil {
			last--
		}
		if !on.flights[last].end.Reached() {
			if last == first || !on.flights[first].end.Reached() {
				continue
			}
			last = first
		}
		m.land(on, last+1, nil)
		on.dropFlights(last + 1)
		on.advanced, retired = true, true
	}
	return retired
}

func (l *lane) dropFlights(count int) {
	l.flights = slices.Delete(l.flights, 0, count)
	l.began, l.slow = time.Now(), true
	for i, f := range l.flights {
		if i == 0 || f.task.priority > l.highest {
			l.highest = f.task.priority
		}
	}
}
