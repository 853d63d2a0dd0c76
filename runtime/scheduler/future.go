package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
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
	ctx      context.Context
	unwatch  func() bool // stops watching ctx; nil if it cannot end

	// blockers counts unfinished dependencies, plus one until the manager has
	// seen the task.
	blockers   atomic.Int32
	inherited  atomic.Pointer[taskError] // a dependency's failure
	dependants atomic.Pointer[edge]      // noMoreEdges once finished

	once sync.Once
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
		if f.done.Load() != alreadyDone {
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

// finish ends the task with its own result. Only the first ending counts.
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

func (f *Future) settle(err *taskError) {
	f.once.Do(func() {
		f.err = err
		if done := f.done.Swap(alreadyDone); done != nil {
			close(*done)
		}
		for e := f.dependants.Swap(noMoreEdges); e != nil; e = e.next {
			if dependant := e.dependant; dependant.unblock(err) {
				dependant.owner.hand(&dependant.owner.unblocked, dependant)
			}
		}
	})
}

// watch ends the task as soon as ctx ends, wherever it is waiting.
func (f *Future) watch(ctx context.Context) {
	if ctx.Done() != nil {
		f.ctx = ctx
		f.unwatch = context.AfterFunc(ctx, func() { f.finish(cancellation(ctx)) })
	}
}

// claim takes the function to run, after which the task cannot be cancelled. It
// ends a task that must not run, and returns nil for it.
func (f *Future) claim() func(device.Stream) error {
	run, ctx, unwatch := f.run, f.ctx, f.unwatch
	f.run, f.ctx, f.unwatch = nil, nil, nil // a kept Future must not keep these alive
	if unwatch != nil && (!unwatch() || ctx.Err() != nil) {
		f.finish(cancellation(ctx))
		return nil
	}
	if failure := f.inherited.Load(); failure != nil {
		f.skip(failure)
		return nil
	}
	if run == nil {
		f.finish(nil)
	}
	return run
}

// needsStream is false for a task that claim is sure to end.
func (f *Future) needsStream() bool {
	return f.run != nil && f.inherited.Load() == nil && f.done.Load() != alreadyDone
}

func cancellation(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}
