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
	watched  membership

	// blockers counts unfinished dependencies, plus one until the manager has
	// seen the task.
	blockers   atomic.Int32
	inherited  atomic.Pointer[taskError] // a dependency's failure
	dependants atomic.Pointer[edge]      // noMoreEdges once finished

	err  *taskError
	done atomic.Pointer[chan struct{}] // made on demand: most tasks have no waiter
}

type edge struct {
	next      *edge
	dependant *Future
}

var (
	noMoreEdges = new(edge)
	alreadyDone = func() *chan struct{} {
		done := make(chan struct{})
		close(done)
		return &done
	}()
)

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

// follow makes f wait for the dependencies.
func (f *Future) follow(dependencies []*Future) {
	f.blockers.Store(int32(len(dependencies)) + 1)
	edges := make([]edge, len(dependencies))
	for i, dependency := range dependencies {
		edges[i].dependant = f
		if dependency == nil {
			f.unblock(nil)
		} else if !dependency.link(&edges[i]) {
			f.unblock(dependency.err)
		}
	}
}

// link adds a dependant, unless f has finished.
func (f *Future) link(e *edge) bool {
	for {
		if e.next = f.dependants.Load(); e.next == noMoreEdges {
			return false
		}
		if f.dependants.CompareAndSwap(e.next, e) {
			return true
		}
	}
}

// unblock removes one blocker and reports whether it was the last.
func (f *Future) unblock(failure *taskError) bool {
	if failure != nil {
		f.inherited.CompareAndSwap(nil, failure)
	}
	return f.blockers.Add(-1) == 0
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
	f.run, f.ctx = nil, nil // a kept Future must not keep these alive
	f.err = err
	if done := f.done.Swap(alreadyDone); done != nil {
		close(*done)
	}
	for e := f.dependants.Swap(noMoreEdges); e != nil; e = e.next {
		if dependant := e.dependant; dependant.unblock(err) {
			dependant.owner.hand(&dependant.owner.unblocked, dependant)
		}
	}
}

func (f *Future) ended() bool { return f.done.Load() == alreadyDone }
