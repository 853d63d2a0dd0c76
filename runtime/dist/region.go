package dist

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/golaunch/golaunch/runtime/dist/internal/strided"
	"github.com/golaunch/golaunch/runtime/internal/codec"
)

// Get fills into with the region from lo up to hi, last axis fastest, whichever
// locales hold it. Along a periodic axis, the region may reach beyond the ends.
// It reads the blocks themselves, and no halo.
func (b *Box[T]) Get(ctx context.Context, lo, hi []int, into []T) error {
	return b.failure(getRegion, b.accessRegion(ctx, getRegion, lo, hi, into))
}

// Put stores data in a region, which is given as for Get. Halos see it after the
// next UpdateHalo. After an error, any part of it may have been stored, or may yet be.
func (b *Box[T]) Put(ctx context.Context, lo, hi []int, data []T) error {
	return b.failure(putRegion, b.accessRegion(ctx, putRegion, lo, hi, data))
}

// regionLengths checks a region against the box and the number of values.
func (s Shape) regionLengths(lo, hi []int, values int) ([]int, error) {
	if len(lo) != len(s.Size) || len(hi) != len(s.Size) {
		return nil, fmt.Errorf("the region from %v up to %v does not have the box's %d axes", lo, hi, len(s.Size))
	}
	lengths, count := make([]int, len(lo)), 1.0 // exact for any count that a slice can have
	for axis, size := range s.Size {
		lengths[axis] = hi[axis] - lo[axis]
		wraps := s.Periodic[axis] && size > 0
		if hi[axis] < lo[axis] || lengths[axis] < 0 || !wraps && (lo[axis] < 0 || hi[axis] > size) {
			return nil, fmt.Errorf("the region from %v up to %v is outside the box's size of %v along axis %d", lo, hi, s.Size, axis)
		}
		count = min(count*float64(lengths[axis]), math.MaxInt64)
	}
	if count != float64(values) {
		return nil, fmt.Errorf("the region from %v up to %v has %.0f elements, and the slice %d; give one of the same length", lo, hi, count, values)
	}
	return lengths, nil
}

// regionPart is the part of a region that one locale holds.
type regionPart struct {
	position, first, lengths []int
	inValues                 strided.Place
}

func (b *Box[T]) accessRegion(ctx context.Context, o operation, lo, hi []int, values []T) error {
	lengths, err := b.shape.regionLengths(lo, hi, len(values))
	if err == nil {
		err = b.use()
	}
	if err != nil {
		return err
	}
	defer b.leave()
	if len(values) == 0 {
		return nil
	}
	strides, _ := strided.Packed(lengths)
	rank := len(lo)
	part := regionPart{position: make([]int, rank), first: make([]int, rank), lengths: lengths}
	var visit func(axis, start int) error
	visit = func(axis, start int) error {
		if axis == rank {
			part.inValues = strided.Place{Start: start, Strides: strides}
			return b.accessPart(ctx, o, part, values)
		}
		for span := range b.lattice.Spans(axis, lo[axis], hi[axis], b.shape.Periodic[axis]) {
			part.position[axis], part.first[axis], part.lengths[axis] = span.Part, span.Wrapped, span.Length
			if err := visit(axis+1, start+(span.Index-lo[axis])*strides[axis]); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(0, 0)
}

func (b *Box[T]) accessPart(ctx context.Context, o operation, part regionPart, values []T) error {
	owner := b.lattice.Block(part.position)
	if err := b.reach(ctx, owner); err != nil {
		return err
	}
	inBlock := b.blockOf(owner).place(part.first)
	if block, isNear := b.near[owner]; isNear {
		copyRegion(o, part.lengths, block, inBlock, values, part.inValues)
		return nil
	}
	return b.accessFar(ctx, o, owner, part.lengths, inBlock, values, part.inValues)
}

// accessFar halves a region until it fits a message.
func (b *Box[T]) accessFar(ctx context.Context, o operation, owner int, lengths []int, inBlock strided.Place, values []T, inValues strided.Place) error {
	strides, count := strided.Packed(lengths)
	if count > 1 && count*codec.For[T]().Width() > pieceBytes {
		axis := slices.IndexFunc(lengths, func(length int) bool { return length > 1 })
		half := slices.Clone(lengths)
		half[axis] /= 2
		if err := b.accessFar(ctx, o, owner, half, inBlock, values, inValues); err != nil {
			return err
		}
		inBlock.Start += half[axis] * inBlock.Strides[axis]
		inValues.Start += half[axis] * inValues.Strides[axis]
		half[axis] = lengths[axis] - half[axis]
		return b.accessFar(ctx, o, owner, half, inBlock, values, inValues)
	}
	packed, inPacked := make([]T, count), strided.Place{Strides: strides}
	if o == putRegion {
		strided.Copy(strided.NewMove(lengths, inPacked, inValues), packed, values)
	}
	err := b.access(ctx, o, owner, slices.Concat([]int{inBlock.Start}, lengths, inBlock.Strides), packed)
	if err == nil && o == getRegion {
		strided.Copy(strided.NewMove(lengths, inValues, inPacked), values, packed)
	}
	return err
}
