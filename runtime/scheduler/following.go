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
	maxDepth = 32                     // tasks on a lane that a follower may be behind
	horizon  = 500 * time.Microsecond // how long they may be expected to take
	maxNames = 1024                   // for which a depth is remembered
)

// following is a manager's state for that. The zero value follows nothing.
type following struct {
	device  backend.Orderer
	queue   readyQueue     // tasks whose dependencies are all followable or over
	depths  map[string]int // by the name of the task that is followed
	markers []backend.Marker
}

// learn takes the pace of the first count tasks of a lane, which have just ended.
func (w *following) learn(on *lane, count int) {
	if w.device == nil || count == 0 {
		return
	}
	if len(w.depths) > maxNames {
		clear(w.depths)
	}
	each := max(time.Since(on.began)/time.Duration(count), 1)
	limit := int(min(maxDepth, horizon/each))
	for _, f := range on.flights[:count] {
		if depth := w.depths[f.task.name]; depth != limit {
			w.depths[f.task.name] = min(depth+1, limit)
		}
	}
}

// markEnd returns a marker that is reached no sooner than the end of a task.
// Tasks of one batch have none between them.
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
	if err := task.lane.lease.Stream().Record(marker); err != nil {
		w.recycle(marker)
		return nil, err
	}
	flights[last].end = marker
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
	if marker != nil {
		w.markers = append(w.markers, marker)
	}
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
		// On the follower's own stream, the marker tells of the dependency's end.
		marker, err := m.following.markEnd(dependency)
		if err == nil && dependency.lane != on {
			err = on.lease.Stream().WaitFor(marker)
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
		if depth := m.following.depths[dependency.name]; depth == 0 {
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

// retireMarked ends the tasks of one lane up to a marker that has been reached.
// It asks about the middle one first, since each question costs as much as a
// third of a launch.
func (m *manager) retireMarked() bool {
	if len(m.following.depths) == 0 {
		return false
	}
	for _, on := range m.busy {
		first := slices.IndexFunc(on.flights, func(f flight) bool { return f.end != nil })
		if first < 0 {
			continue
		}
		last := len(on.flights) / 2
		if end := on.flights[last].end; last <= first || end == nil || !end.Reached() {
			if last = first; !on.flights[first].end.Reached() {
				continue
			}
		}
		m.land(on, last+1, nil)
		on.dropFlights(last + 1)
		return true
	}
	return false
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
