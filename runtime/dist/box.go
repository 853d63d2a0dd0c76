package dist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist/internal/lattice"
	"github.com/golaunch/golaunch/runtime/dist/internal/strided"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// Shape describes a Box.
type Shape struct {
	// Size is the length of each axis.
	Size []int
	// Halo is how many elements each block has copies of, on every side.
	Halo int
	// Periodic says for each axis whether its ends are neighbours. Nil is for none.
	Periodic []bool
}

// complete returns a copy in which Periodic is spelled out.
func (s Shape) complete() Shape {
	s.Size, s.Periodic = slices.Clone(s.Size), slices.Clone(s.Periodic)
	if len(s.Periodic) == 0 {
		s.Periodic = make([]bool, len(s.Size))
	}
	return s
}

func (s Shape) check(width int) error {
	if len(s.Size) == 0 {
		return errors.New("the shape has no axes; give the length of at least one in Size")
	}
	if len(s.Periodic) != len(s.Size) {
		return fmt.Errorf("the shape has %d axes in Size and %d in Periodic; give one for each axis, or nil", len(s.Size), len(s.Periodic))
	}
	bytes := width * (1 + 2*len(s.Size)) // which leaves room for the trays
	for _, length := range s.Size {
		if cmp.Or(checkCount(length, 1), checkCount(s.Halo, 1), checkCount(length+2*s.Halo, bytes)) != nil {
			return fmt.Errorf("%v with a halo of %d is not a possible size; give numbers from 0 to what fits in memory", s.Size, s.Halo)
		}
		bytes *= max(length+2*s.Halo, 1)
	}
	return nil
}

// Box is a grid of any rank, cut along every axis so that its blocks have the
// least surface. Each locale has one block, which may be empty, and round it a
// halo with copies of the neighbouring elements. Halo elements beyond the end of an
// axis that is not periodic start as zeros and are never updated, so they can hold
// a boundary. Its methods are safe for concurrent use.
type Box[T any] struct {
	handle codec.Handle
	store[T]
	shape   Shape
	lattice lattice.Lattice
	block   block
	halo    []haloStep[T]
}

// block says where a locale's elements are in its memory.
type block struct {
	lo, hi  []int
	halo    int
	strides []int
	length  int // with the halo
}

// place returns where a region starts that begins at an index.
func (b block) place(index []int) strided.Place {
	start := 0
	for axis, i := range index {
		start += (i - b.lo[axis] + b.halo) * b.strides[axis]
	}
	return strided.Place{Start: start, Strides: b.strides}
}

// NewBox returns a zeroed box. All locales must give the same shape.
func NewBox[T any](ctx context.Context, l *runtime.Locale, shape Shape) (*Box[T], error) {
	b := newBox[T](l)
	err := b.session.Collective(ctx, comm.Signature{Name: "NewBox", Type: codec.For[T]()}, func(r *comm.Round) error {
		return b.spread(r, shape)
	})
	if err != nil {
		b.free()
		return nil, err
	}
	return b, nil
}

func newBox[T any](l *runtime.Locale) *Box[T] {
	b := new(Box[T])
	b.store = store[T]{session: comm.Of(l), kind: "box", handle: &b.handle}
	return b
}

func (b *Box[T]) spread(r *comm.Round, shape Shape) error {
	t := codec.For[T]()
	b.shape = shape.complete()
	problem := cmp.Or(t.CheckPlain(), b.shape.check(t.Width()), r.Unreachable())
	if err := agreeOnText(r, fmt.Sprintf("the shape %+v", b.shape), problem, "all locales must give the same"); err != nil {
		return err
	}
	b.lattice = lattice.Cut(b.shape.Size, b.session.Locales)
	b.block = b.blockOf(b.session.ID)
	return b.allocate(r, b, func(id int) int {
		of := b.blockOf(id)
		length := of.length
		for axis := range of.lo {
			length += b.trayRoom(of, axis)
		}
		return length
	})
}

func (b *Box[T]) blockOf(id int) block {
	of := block{halo: b.shape.Halo}
	of.lo, of.hi = b.lattice.Bounds(id)
	lengths := make([]int, len(of.lo))
	for axis := range lengths {
		lengths[axis] = of.hi[axis] - of.lo[axis] + 2*of.halo
	}
	of.strides, of.length = strided.Packed(lengths)
	return of
}

// Shape returns a copy of the box's shape, with Periodic set for each axis.
func (b *Box[T]) Shape() Shape { return b.shape.complete() }

// Bounds returns the indices of this locale's block along each axis, as [lo, hi).
func (b *Box[T]) Bounds() (lo, hi []int) { return b.lattice.Bounds(b.session.ID) }

// BoundsOf is Bounds for any locale. It panics if there is no such locale.
func (b *Box[T]) BoundsOf(id int) (lo, hi []int) {
	b.mustHaveLocale(id)
	return b.lattice.Bounds(id)
}

// At returns an element of this locale's block or halo, by its index in the whole
// box. It panics unless lo-Halo <= index < hi+Halo along each axis.
func (b *Box[T]) At(index ...int) *T {
	own := &b.block
	if len(index) != len(own.lo) || b.isClosed.Load() {
		panic(b.refusal(index))
	}
	at := 0
	for axis, i := range index {
		if i < own.lo[axis]-own.halo || i >= own.hi[axis]+own.halo {
			panic(b.refusal(index))
		}
		at += (i - own.lo[axis] + own.halo) * own.strides[axis]
	}
	return &b.own[at]
}

func (b *Box[T]) refusal(index []int) string {
	if b.isClosed.Load() {
		return "dist: the box is closed"
	}
	// The copy keeps every caller's index off the heap.
	return fmt.Sprintf("dist: index %v is not on locale %d, which has the block from %v up to %v and a halo of %d",
		slices.Clone(index), b.session.ID, b.block.lo, b.block.hi, b.block.halo)
}

// Local returns this locale's block itself, with its halo. It begins with the
// element at lo-Halo. Neighbours along an axis are its stride apart, and the last
// stride is 1. Using data after Close faults or has no effect.
func (b *Box[T]) Local() (data []T, strides []int) {
	if data = b.local(); data != nil {
		data = slices.Clip(data[:b.block.length])
	}
	return data, slices.Clone(b.block.strides)
}

// Close frees the box once every locale has called it. It frees this locale's
// part even if it fails. A second call does nothing.
func (b *Box[T]) Close(ctx context.Context) error { return b.close(ctx, "Box.Close") }
