package scheduler

import (
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/streampool"
	"github.com/golaunch/golaunch/runtime/trace"
)

// Learning that a CUDA stream has finished costs 40% of a launch. So while the
// GPU outruns the manager, tasks of one kind share a stream and that question.
// A lane's batch doubles each time it proves quick, and is one task again as
// soon as it does not.
const (
	maxBatch  = 32
	quickPace = 15 * time.Microsecond // between launches, on all lanes together
)

// kind is what makes tasks count as alike.
type kind struct {
	name     string
	priority int
}

// lane is a leased stream and the tasks on it.
type lane struct {
	lease    streampool.Lease
	stream   device.Stream
	watcher  backend.HostWatcher // the stream, if its tasks can be followed
	notifier backend.Notifier    // the stream, if it need not be polled
	gatherer backend.Gatherer    // the stream, if it launches a batch more cheaply
	urgent   bool
	kind     kind // of the tasks that it takes in a batch
	highest  int  // priority among its flights
	flights  []flight
	markers  int       // flights that have one
	unmarked int       // flights since the last marker
	parked   []*Future // followers that wait for it to make room

	advanced bool      // a marker was reached just now, so asking about the rest can wait
	batch    int       // how many tasks it may take
	began    time.Time // when it took the first, or a marked one ended
	launches int       // of all lanes, when it took the first
	slow     bool      // it was busy when asked, or has followers: its batch takes no more
}

func (l *lane) gather() {
	if l.gatherer != nil {
		l.gatherer.Gather()
	}
}

func (l *lane) flush() {
	if l.gatherer != nil {
		l.gatherer.Flush()
	}
}

type flight struct {
	task *Future
	span trace.Range
	end  backend.Marker // nil unless a follower needs it
}

// lanes decides how many tasks may be in flight, and on which streams.
//
// A GPU runs kernels that fill it one after another, so a top-priority task
// would still wait for all those in flight. One lane is therefore kept for it,
// with a stream that the hardware serves first.
type lanes struct {
	shared   *streampool.Pool
	urgent   *streampool.Pool // nil without such a lane
	ordinary int
	batching bool
	timed    bool // lanes note when they began
	overflow bool // one task may start beyond the limit
	launches int

	busy []*lane // oldest first
	// spares are on their way to the next task. Going through the pool would ask
	// the driver a second time whether their streams are idle.
	spares []*lane
}

type urgentDevice struct {
	device.Device
	backend.Urgent
}

func (d urgentDevice) NewStream() (device.Stream, error) { return d.NewUrgentStream() }

func newLanes(pool *streampool.Pool, maxInFlight int) lanes {
	d := pool.Device()
	l := lanes{shared: pool, ordinary: maxInFlight}
	if info := d.Info(); maxInFlight <= 0 || info.Kind != device.CPU && maxInFlight > info.Queues {
		l.ordinary = info.Queues
	}
	if urgent, ok := d.(backend.Urgent); ok && l.ordinary > 2 {
		l.ordinary--
		l.urgent = streampool.New(urgentDevice{d, urgent}, streampool.Options{})
		l.batching = maxInFlight <= 0
		l.timed = l.batching
	}
	return l
}

// find returns the lane for the next task, or nil if it must wait for one.
func (l *lanes) find(k kind) (*lane, error) {
	if outranks := l.outranks(k.priority); outranks || l.hasRoom() {
		return l.occupy(k, outranks)
	}
	if newest := l.busy[len(l.busy)-1]; !newest.slow && newest.kind == k && len(newest.flights) < newest.batch {
		return newest, nil
	}
	return nil, nil
}

// outranks reports whether a task of this priority gets the urgent lane.
func (l *lanes) outranks(priority int) bool {
	for _, busy := range l.busy {
		if busy.urgent || priority <= busy.highest {
			return false
		}
	}
	return l.urgent != nil && len(l.busy) > 0
}

func (l *lanes) hasRoom() bool {
	ordinary := len(l.busy)
	if slices.ContainsFunc(l.busy, func(busy *lane) bool { return busy.urgent }) {
		ordinary--
	}
	return ordinary < l.ordinary || l.overflow
}

func (l *lanes) occupy(k kind, urgent bool) (*lane, error) {
	var next *lane
	if last := len(l.spares) - 1; last >= 0 && !urgent {
		next, l.spares = l.spares[last], l.spares[:last]
	} else {
		pool := l.shared
		if urgent {
			pool = l.urgent
		}
		lease, err := pool.TryGet()
		if err != nil {
			return nil, err
		}
		next = &lane{lease: lease, stream: lease.Stream(), urgent: urgent}
		next.watcher, _ = next.stream.(backend.HostWatcher)
		next.gatherer, _ = next.stream.(backend.Gatherer)
		next.notifier, _ = next.stream.(backend.Notifier)
	}
	if next.kind != k {
		next.kind, next.batch = k, 1
	}
	next.highest, next.unmarked, l.overflow = k.priority, 0, false
	if l.timed {
		next.began, next.launches, next.slow = time.Now(), l.launches, false
	}
	l.busy = append(l.busy, next)
	return next, nil
}

// finished takes the first lane whose stream is idle off the busy list. With
// short tasks the first question, about the oldest, is the only one.
func (l *lanes) finished() (*lane, error) {
	for i, busy := range l.busy {
		if busy.advanced {
			continue
		}
		if idle, err := busy.stream.Idle(); idle {
			l.busy = slices.Delete(l.busy, i, i+1)
			return busy, err
		}
		busy.slow = true
	}
	return nil, nil
}

// vacate takes back a lane whose tasks have ended.
func (l *lanes) vacate(done *lane, wanted bool) {
	l.overflow = false
	if !wanted || done.urgent {
		done.lease.Release()
		return
	}
	done.batch = 1
	if l.batching && !done.slow && time.Since(done.began) < quickPace*time.Duration(l.launches-done.launches) {
		done.batch = min(2*len(done.flights), maxBatch)
	}
	clear(done.flights)
	done.flights = done.flights[:0]
	l.spares = append(l.spares, done)
}

func (l *lanes) releaseSpares() {
	for _, spare := range l.spares {
		spare.lease.Release()
	}
	l.spares = l.spares[:0]
}

func (l *lanes) closeLanes() {
	l.spares = append(l.spares, l.busy...) // taken for a task that then did not start
	l.releaseSpares()
	if l.urgent != nil {
		_ = l.urgent.Close() // its tasks' futures have had any failure
	}
}
