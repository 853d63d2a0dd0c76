package scheduler

import (
	"iter"
	"sync/atomic"
)

// edge says that one task waits for another. The dependant owns it, and the
// dependency links it into a list that only ever grows at its head.
type edge struct {
	next       atomic.Pointer[edge]
	dependant  atomic.Pointer[Future] // nil once that has ended without waiting
	dependency *Future
}

var noMoreEdges = new(edge)

// dependOn makes f wait for the dependencies.
func (f *Future) dependOn(dependencies []*Future) {
	if len(dependencies) == 0 {
		return
	}
	f.blockers.Store(int32(len(dependencies)) + 1)
	f.after = make([]edge, len(dependencies))
	for i, dependency := range dependencies {
		e := &f.after[i]
		e.dependency = dependency
		e.dependant.Store(f)
		if dependency == nil {
			f.unblock(nil)
		} else if !dependency.link(e) {
			f.unblock(dependency.err)
		}
	}
}

// link adds a dependant, unless f has finished.
func (f *Future) link(e *edge) bool {
	for {
		head := f.dependants.Load()
		if head == noMoreEdges {
			return false
		}
		e.next.Store(head)
		if f.dependants.CompareAndSwap(head, e) {
			return true
		}
	}
}

// waiting yields the dependants of a list of edges.
func waiting(head *edge) iter.Seq[*Future] {
	return func(yield func(*Future) bool) {
		for e := head; e != nil; e = e.next.Load() {
			if dependant := e.dependant.Load(); dependant != nil && !yield(dependant) {
				return
			}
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

func (f *Future) unblockDependants() {
	for dependant := range waiting(f.dependants.Swap(noMoreEdges)) {
		// Within one scheduler this is its manager, which has no need to tell itself of a follower.
		if dependant.unblock(f.err) && (dependant.owner != f.owner || dependant.stage != inFlight) {
			dependant.owner.hand(&dependant.owner.unblocked, dependant)
		}
	}
}

// leaveDependencies lets a task that ends early be freed while they go on.
func (f *Future) leaveDependencies() {
	if f.blockers.Load() == 0 {
		return
	}
	for i := range f.after {
		e := &f.after[i]
		e.dependant.Store(nil)
		if e.dependency != nil && e.dependency.pruneIn.Add(-1) <= 0 {
			e.dependency.prune()
		}
	}
}

// prune unlinks the edges that were left, except for the head. Any number of
// goroutines may do so at once, since no link is ever made to skip a live edge.
func (f *Future) prune() {
	var live int32
	for kept := f.dependants.Load(); kept != nil && kept != noMoreEdges; live++ {
		next := kept.next.Load()
		for next != nil && next.dependant.Load() == nil {
			next = next.next.Load()
		}
		kept.next.Store(next)
		kept = next
	}
	f.pruneIn.Store(live / 2)
}
