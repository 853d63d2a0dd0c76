// Package dist has arrays and grids that are spread over a job's locales, as
// with Chapel's block distribution. Their elements are of any type without
// pointers.
//
// The constructors, UpdateHalo and Close are collectives. Get, Put and Add need
// no call from the owner, and are complete when they return. As with Go's own
// memory, order a write and another locale's access to the same element by
// something else, such as a Barrier or a message.
package dist

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/blocks"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Array has one block of its elements on each locale. Its methods are safe for
// concurrent use.
type Array[T any] struct{ store }

// store is an Array as bytes.
type store struct {
	session *comm.Session
	layout  blocks.Layout
	width   int // of an element
	number  int // the same on all locales
	names   [operationCount]string

	mu      sync.RWMutex   // keeps the memory mapped
	segment fabric.Segment // the blocks of this node
	near    map[int][]byte
}

var errClosed = backend.Closed("array")

// NewArray returns n zeroed elements, in blocks whose lengths differ by at most one.
func NewArray[T any](ctx context.Context, l *runtime.Locale, n int) (*Array[T], error) {
	t := codec.For[T]()
	a := &Array[T]{store{session: comm.Of(l), layout: blocks.Layout{Length: n, Owners: l.NumLocales}, width: t.Width()}}
	signature := comm.Signature{Name: "NewArray", Type: t, Terms: "length", Numbers: [3]int{n}}
	err := a.session.Collective(ctx, signature, func(r *comm.Round) error {
		if _, err := r.Agree(nil, cmp.Or(t.CheckPlain(), checkCount(n, a.width), r.Unreachable()), nil); err != nil {
			return err
		}
		return a.allocate(r)
	})
	if err != nil {
		a.free()
		return nil, err
	}
	return a, nil
}

// checkCount refuses a number of things of a size that no memory could hold.
func checkCount(count, size int) error {
	if count < 0 || count > math.MaxInt/4/max(size, 1) {
		return fmt.Errorf("%d is not a possible size; give one from 0 to what fits in memory", count)
	}
	return nil
}

// allocate starts each block on a page of its own, so that its owner places it.
func (s *store) allocate(r *comm.Round) error {
	s.number = r.Number()
	page := os.Getpagesize()
	offsets, size := map[int]int{}, 0
	for _, id := range s.session.Near() {
		offsets[id] = size
		size += (s.blockBytes(id) + page - 1) / page * page
	}
	id := s.session.ID
	return r.ShareSegment(max(size, page), offsets[id], s.blockBytes(id), func(segment fabric.Segment) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.segment, s.near = segment, map[int][]byte{}
		for id, offset := range offsets {
			s.near[id] = segment.Memory()[offset:][:s.blockBytes(id):s.blockBytes(id)]
		}
		s.serve()
	})
}

func (s *store) blockBytes(owner int) int {
	lo, hi := s.layout.Bounds(owner)
	return (hi - lo) * s.width
}

func (s *store) free() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segment != nil {
		s.stopServing()
		s.segment.Close()
		s.segment, s.near = nil, nil
	}
}

// Local returns this locale's block itself. It must not be used after Close.
func (a *Array[T]) Local() []T {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return codec.Elements[T](a.near[a.session.ID])
}

// Bounds returns the indexes of Local, as [lo, hi).
func (a *Array[T]) Bounds() (lo, hi int) { return a.layout.Bounds(a.session.ID) }

// Len returns the number of elements on all locales together.
func (a *Array[T]) Len() int { return a.layout.Length }

// Owner returns the locale that holds an element. Like indexing a slice, it
// panics if there is none.
func (a *Array[T]) Owner(i int) int {
	if err := a.checkRange(i, 1); err != nil {
		panic("dist: " + err.Error())
	}
	return a.layout.Owner(i)
}

// Get fills into with the elements from lo on, whichever locales hold them.
func (a *Array[T]) Get(ctx context.Context, lo int, into []T) error {
	return a.access(ctx, get, lo, codec.Bytes(into))
}

// Put stores data in the elements from lo on, whichever locales hold them. After
// an error, any part of it may have been stored, or may yet be.
func (a *Array[T]) Put(ctx context.Context, lo int, data []T) error {
	return a.access(ctx, put, lo, codec.Bytes(data))
}

// Add adds delta to an element and returns its value before. It is atomic with
// respect to every other Add, and to sync/atomic on Local.
func Add(ctx context.Context, a *Array[int64], i int, delta int64) (old int64, err error) {
	operand := []int64{delta}
	if err := a.access(ctx, add, i, codec.Bytes(operand)); err != nil {
		return 0, err
	}
	return operand[0], nil
}

// Close frees the array once every locale has called it. It frees this locale's
// part even if it fails. A second call does nothing.
func (a *Array[T]) Close(ctx context.Context) error {
	a.mu.RLock()
	isFreed := a.segment == nil
	a.mu.RUnlock()
	if isFreed {
		return nil
	}
	defer a.free()
	return meet(ctx, a.session, "Array.Close", a.number)
}

// meet is a barrier that matches only the same step on the same array or grid.
func meet(ctx context.Context, session *comm.Session, step string, number int) error {
	return session.Collective(ctx, signatureOf(step, number), func(r *comm.Round) error {
		_, err := r.Agree(nil, nil, nil)
		return err
	})
}

func signatureOf(step string, number int) comm.Signature {
	return comm.Signature{Name: step, Terms: "number", Numbers: [3]int{number}}
}
