package scheduler

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/device"
)

// Future is the outcome of a submitted task.
type Future struct {
	next     *Future // in a stack
	owner    *Scheduler
	name     string
	priority int
	order    uint64
	run      func(device.Stream) error
	ctx      context.Context // nil if it cannot end

	// blockers counts unfinished dependencies. If the task has any at all, it
	// counts one more until the manager has seen the task.
	blockers   atomic.Int32
	after      []edge                    // to its dependencies
	inherited  atomic.Pointer[taskError] // a dependency's failure
	dependants atomic.Pointer[edge]      // noMoreEdges once finished
	pruneIn    atomic.Int32              // how many more dependants may leave before their edges are unlinked

	// These belong to the owner's manager.
	stage      stage
	watched    membership
	lane       *lane // set while other tasks may follow it on the device
	followable int   // how many of after, from the first, are known to be followable or over
	result     error // of its Run, or else of its work

	err  *taskError
	done atomic.Pointer[chan struct{}] // made on demand: most tasks have no waiter
}

// stage is where a task stands with its manager.
type stage uint8

const (
	unseen   stage = iota
	blocked        // by a dependency
	offered        // blocked, but among the manager's followers
	ready          // in the manager's ready queue
	inFlight       // its Run was called
	landed         // its work has ended, but the future of a task that it followed has not
	over
)

var alreadyDone = func() *chan struct{} {
	done := make(chan struct{})
	close(done)
	return &done
}()

// taskError names a failed task. A skipped one points straight at the first
// failure, so messages stay short at the end of a long chain.
type taskError struct {
	name    string
	cause   error
	skipped bool
}

func (e *taskError) Unwrap() error { return e.cause }

func (e *taskError) Error() string {
	task := "a task"
	if e.name != "" {
		task = fmt.Sprintf("task %q", e.name)
	}
	if e.skipped {
		return fmt.Sprintf("%s was skipped because of %v", task, e.cause)
	}
	return fmt.Sprintf("%s: %v", task, e.cause)
}

// Done returns a channel that is closed when the task has ended.
func (f *Future) Done() <-chan struct{} {
	if f.done.Load() == nil {
		done := make(chan struct{})
		f.done.CompareAndSwap(nil, &done)
	}
	return *f.done.Load()
}

// Wait returns the task's result once its work on the device has ended. The
// error wraps the cause: the task's own error or panic, a dependency's, or that
// of the context it was submitted with. If ctx ends first, Wait returns ctx's
// error and the task goes on.
func (f *Future) Wait(ctx context.Context) error {
	select {
	case <-f.Done():
	case <-ctx.Done():
		if !f.ended() {
			return ctx.Err()
		}
	}
	if f.err == nil {
		return nil
	}
	return f.err
}

// finish ends the task with its own result.
func (f *Future) finish(cause error) {
	if cause == nil {
		f.settle(nil)
		return
	}
	f.settle(&taskError{name: f.name, cause: cause})
}

// skip ends the task with a dependency's failure.
func (f *Future) skip(failure *taskError) {
	var first error = failure
	if failure.skipped {
		first = failure.cause
	}
	f.settle(&taskError{name: f.name, cause: first, skipped: true})
}

// settle is for the owner's manager, or for whoever holds a task that no manager has.
func (f *Future) settle(err *taskError) {
	f.leaveDependencies()
	f.run, f.ctx, f.after = nil, nil, nil // a kept Future must not keep these alive
	f.err = err
	if done := f.done.Swap(alreadyDone); done != nil {
		close(*done)
	}
	f.unblockDependants()
}

func (f *Future) ended() bool { return f.done.Load() == alreadyDone }
