package dist

import (
	"cmp"
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/internal/blocks"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// Array has one block of its elements on each locale. Its methods are safe for
// concurrent use.
type Array[T any] struct {
	handle codec.Handle
	store[T]
	layout blocks.Layout
	finder *blocks.Finder
	lo, hi int
}

// NewArray returns n zeroed elements, in blocks whose lengths differ by at most one.
func NewArray[T any](ctx context.Context, l *runtime.Locale, n int) (*Array[T], error) {
	t, a := codec.For[T](), newArray[T](l)
	signature := comm.Signature{Name: "NewArray", Type: t, Terms: "length", Numbers: [3]int{n}}
	err := a.session.Collective(ctx, signature, func(r *comm.Round) error {
		if _, err := r.Agree(nil, cmp.Or(t.CheckPlain(), checkCount(n, t.Width()), r.Unreachable()), nil); err != nil {
			return err
		}
		return a.spread(r, n)
	})
	if err != nil {
		a.free()
		return nil, err
	}
	return a, nil
}

func newArray[T any](l *runtime.Locale) *Array[T] {
	a := new(Array[T])
	a.store = store[T]{session: comm.Of(l), kind: "array", handle: &a.handle}
	return a
}

func (a *Array[T]) spread(r *comm.Round, n int) error {
	a.layout = blocks.Layout{Length: n, Owners: a.session.Locales}
	a.finder = a.layout.Finder()
	a.lo, a.hi = a.layout.Bounds(a.session.ID)
	return a.allocate(r, a, func(id int) int {
		lo, hi := a.layout.Bounds(id)
		return hi - lo
	})
}

// Local returns this locale's block itself. Using it after Close faults or has
// no effect.
func (a *Array[T]) Local() []T { return a.local() }

// Bounds returns the indices of Local, as [lo, hi).
func (a *Array[T]) Bounds() (lo, hi int) { return a.lo, a.hi }

// BoundsOf returns the indices of a locale's block, as [lo, hi). It panics if
// there is no such locale.
func (a *Array[T]) BoundsOf(id int) (lo, hi int) {
	a.mustHaveLocale(id)
	return a.layout.Bounds(id)
}

func (s *store[T]) mustHaveLocale(id int) {
	if id < 0 || id >= s.session.Locales {
		panic(fmt.Sprintf("dist: the %s is on the locales from 0 to %d, and not on %d", s.kind, s.session.Locales-1, id))
	}
}

// Len returns the number of elements on all locales together.
func (a *Array[T]) Len() int { return a.layout.Length }

// Owner returns the locale that holds an element. Like indexing a slice, it
// panics if there is none.
func (a *Array[T]) Owner(i int) int {
	if err := a.checkRange(i, 1); err != nil {
		panic("dist: " + err.Error())
	}
	owner, _ := a.finder.Find(i)
	return owner
}

func (a *Array[T]) checkRange(lo, count int) error {
	if lo < 0 || lo > a.layout.Length-count {
		return fmt.Errorf("[%d:%d] is outside the array's %d elements", lo, lo+count, a.layout.Length)
	}
	return nil
}

// Close frees the array once every locale has called it. It frees this locale's
// part even if it fails. A second call does nothing.
func (a *Array[T]) Close(ctx context.Context) error { return a.close(ctx, "Array.Close") }
