// Package scheduler runs tasks on a device, the most urgent first.
//
// Submit is lock-free. One manager goroutine keeps the waiting tasks in a heap
// and lets only a few onto the device at a time, since work that the device
// already holds cannot be overtaken. Running work is never interrupted.
package scheduler

import (
	"context"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/streampool"
)

// Task is work for one stream.
type Task struct {
	// Name appears in errors and traces.
	Name string
	// Priority orders the tasks that are ready: higher first, and equal ones as
	// they were submitted. Any int will do.
	Priority int
	// After lists tasks, of any scheduler, that must succeed first. If one
	// fails, this task is skipped once all have ended. Nil entries are ignored.
	//
	// On a GPU, Run may be called while short tasks in After are still on the
	// device, which then keeps the order. That is never so if they use host
	// memory, events or cuda.Do, so Run can read what they left for it.
	After []*Future
	// Run queues the work on the stream and returns. The task ends when
	// that work has. Run is called on the manager goroutine, so it must not
	// compute or wait, and it must not keep the stream. A task without Run only
	// joins the tasks in After.
	Run func(device.Stream) error
}

// Options configures a Scheduler. The zero value is the default.
type Options struct {
	// MaxInFlight bounds the tasks on the device at once, each on a stream of
	// its own. A GPU lowers it to device.Info.Queues, and out of three or more
	// keeps one for a task that outranks all the others in flight.
	//
	// The default is one stream for each queue. While a GPU finishes tasks faster
	// than they can be launched, each stream may then hold up to 32 of the same
	// name and priority, and short tasks are followed on the GPU by those that
	// depend on them. The CPU takes a further task whenever a core is idle
	// because those in flight are waiting.
	MaxInFlight int
}

// Scheduler runs tasks on one device. It is safe for concurrent use.
type Scheduler struct {
	submitted stack
	unblocked stack // tasks whose last dependency has ended
	pool      *streampool.Pool
	wake      chan struct{}
	closing   atomic.Bool
	stopped   chan struct{}
}

// New starts a scheduler that takes its streams from pool.
func New(pool *streampool.Pool, options Options) *Scheduler {
	s := &Scheduler{pool: pool, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go newManager(s, options).run()
	return s
}

// Submit queues a task and returns at once. If ctx ends before the task starts,
// it does not run. After Close the future fails with device.ErrClosed.
func (s *Scheduler) Submit(ctx context.Context, task Task) *Future {
	f := &Future{owner: s, name: task.Name, priority: task.Priority, run: task.Run}
	if ctx.Done() != nil {
		f.ctx = ctx
	}
	f.dependOn(task.After)
	if !s.hand(&s.submitted, f) {
		f.finish(backend.Closed("scheduler"))
	}
	return f
}

// hand passes a task to the manager, which empties a stack whole and so needs
// waking only for the first.
func (s *Scheduler) hand(to *stack, f *Future) bool {
	accepted, first := to.push(f)
	if first {
		s.rouse()
	}
	return accepted
}

func (s *Scheduler) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Close refuses new tasks and waits for all the submitted ones; cancel their
// contexts to make that quick. Their errors stay in their futures. The pool
// stays open.
func (s *Scheduler) Close() {
	s.closing.Store(true)
	s.rouse()
	<-s.stopped
}
