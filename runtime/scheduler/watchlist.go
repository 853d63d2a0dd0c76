package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// watchlist ends waiting tasks when their contexts end. It watches each context
// once, however many tasks share it: a context.AfterFunc for every task would
// add a sixth to the cost of a kernel launch.
type watchlist struct {
	rouse   func()
	cancel  func(*Future, error)
	watches map[<-chan struct{}]*watch
	recent  *watch                // which the next task most likely shares
	ended   atomic.Pointer[watch] // a stack, which contexts push onto
}

type watch struct {
	done      <-chan struct{}
	stop      func() bool
	first     *Future
	nextEnded *watch
}

// membership links a task into its watch's list.
type membership struct {
	watch          *watch
	previous, next *Future
}

func (l *watchlist) add(f *Future) {
	if f.ctx == nil {
		return
	}
	w := l.recent
	if done := f.ctx.Done(); w == nil || w.done != done {
		if w = l.watches[done]; w == nil {
			w = l.start(f.ctx)
		}
		l.recent = w
	}
	f.watched = membership{watch: w, next: w.first}
	if w.first != nil {
		w.first.watched.previous = f
	}
	w.first = f
}

func (l *watchlist) start(ctx context.Context) *watch {
	w := &watch{done: ctx.Done()}
	w.stop = context.AfterFunc(ctx, func() {
		for w.nextEnded = l.ended.Load(); !l.ended.CompareAndSwap(w.nextEnded, w); {
			w.nextEnded = l.ended.Load()
		}
		l.rouse()
	})
	if l.watches == nil {
		l.watches = map[<-chan struct{}]*watch{}
	}
	l.watches[w.done] = w
	return w
}

func (l *watchlist) remove(f *Future) {
	m := f.watched
	f.watched = membership{}
	if m.next != nil {
		m.next.watched.previous = m.previous
	}
	if m.previous != nil {
		m.previous.watched.next = m.next
	} else if m.watch.first = m.next; m.next == nil {
		m.watch.stop()
		delete(l.watches, m.watch.done)
		l.recent = nil
	}
}

// claim puts a task beyond cancellation, and reports false if that is too late.
func (l *watchlist) claim(f *Future) bool {
	if f.ctx == nil {
		return true
	}
	l.remove(f)
	err := f.ctx.Err()
	if err == nil {
		return true
	}
	if cause := context.Cause(f.ctx); !errors.Is(cause, err) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	l.cancel(f, err)
	return false
}

// cancelEnded ends the tasks of the contexts that have ended.
func (l *watchlist) cancelEnded() {
	if l.ended.Load() == nil {
		return
	}
	for w := l.ended.Swap(nil); w != nil; w = w.nextEnded {
		for w.first != nil {
			l.claim(w.first)
		}
	}
}
