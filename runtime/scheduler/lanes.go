package scheduler

import (
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/streampool"
)

// lanes decides how many tasks may be in flight, and on which streams.
//
// A GPU runs kernels that fill it one after another, so a top-priority task
// would still wait for all those in flight. One lane is therefore kept for it,
// with a stream that the hardware serves first.
type lanes struct {
	shared   *streampool.Pool
	urgent   *streampool.Pool // nil without such a lane
	ordinary int
	// spares are idle streams on their way to the next task. Going through the
	// pool would ask the driver a second time whether they are idle.
	spares []streampool.Lease
}

type urgentDevice struct {
	device.Device
	backend.Urgent
}

func (d urgentDevice) NewStream() (device.Stream, error) { return d.NewUrgentStream() }

func newLanes(pool *streampool.Pool, limit int) lanes {
	d := pool.Device()
	if info := d.Info(); limit <= 0 || info.Kind != device.CPU && limit > info.Queues {
		limit = info.Queues
	}
	l := lanes{shared: pool, ordinary: limit}
	if urgent, ok := d.(backend.Urgent); ok && limit > 2 {
		l.ordinary--
		l.urgent = streampool.New(urgentDevice{d, urgent}, streampool.Options{})
	}
	return l
}

// choose finds the lane for a task, given those in flight.
func (l *lanes) choose(priority int, flights []flight) (urgent, room bool) {
	ordinary, outranks := len(flights), l.urgent != nil && len(flights) > 0
	for i := range flights {
		if flights[i].urgent {
			ordinary--
		}
		outranks = outranks && !flights[i].urgent && priority > flights[i].task.priority
	}
	return outranks, outranks || ordinary < l.ordinary
}

func (l *lanes) acquire(urgent bool) (streampool.Lease, error) {
	if urgent {
		return l.urgent.TryGet()
	}
	if last := len(l.spares) - 1; last >= 0 {
		lease := l.spares[last]
		l.spares = l.spares[:last]
		return lease, nil
	}
	return l.shared.TryGet()
}

// keep takes back a finished task's stream.
func (l *lanes) keep(f flight, wanted bool) {
	if wanted && !f.urgent {
		l.spares = append(l.spares, f.lease)
		return
	}
	f.lease.Release()
}

func (l *lanes) releaseSpares() {
	for _, lease := range l.spares {
		lease.Release()
	}
	l.spares = l.spares[:0]
}

func (l *lanes) closeLanes() {
	l.releaseSpares()
	if l.urgent != nil {
		_ = l.urgent.Close() // its tasks' futures have had any failure
	}
}
