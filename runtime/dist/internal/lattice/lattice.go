// Package lattice cuts a box of any rank into one block for each locale.
package lattice

import (
	"iter"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/blocks"
)

// Lattice has the cut of each axis. Blocks are numbered with the last axis fastest.
type Lattice []blocks.Layout

// Cut returns the lattice of count blocks that has the least surface. Of two that
// are as good, it takes the one that cuts the earlier axis, which keeps rows long.
func Cut(size []int, count int) Lattice {
	c := cutter{size: size, known: map[[2]int]choice{}}
	l := make(Lattice, len(size))
	for axis := range l {
		l[axis] = blocks.Layout{Length: size[axis], Owners: c.best(axis, count).parts}
		count /= l[axis].Owners
	}
	return l
}

type cutter struct {
	size  []int
	known map[[2]int]choice // by axis and count
}

type choice struct {
	parts int
	// surface is that of all blocks, across this axis and the later ones, for each
	// element of the box.
	surface float64
}

// best chooses the parts of an axis, given the count that it shares with the later ones.
func (c *cutter) best(axis, count int) choice {
	length := float64(max(c.size[axis], 1))
	if axis == len(c.size)-1 {
		return choice{count, float64(count) / length}
	}
	best, isKnown := c.known[[2]int{axis, count}]
	if isKnown {
		return best
	}
	for parts := count; parts > 0; parts-- {
		if count%parts != 0 {
			continue
		}
		const rounding = 1 - 1e-12
		if surface := float64(parts)/length + c.best(axis+1, count/parts).surface; best.parts == 0 || surface < best.surface*rounding {
			best = choice{parts, surface}
		}
	}
	c.known[[2]int{axis, count}] = best
	return best
}

// Position returns which part of each axis a block has.
func (l Lattice) Position(block int) []int {
	position := make([]int, len(l))
	for axis, cut := range slices.Backward(l) {
		position[axis], block = block%cut.Owners, block/cut.Owners
	}
	return position
}

// Block is the reverse of Position.
func (l Lattice) Block(position []int) (block int) {
	for axis, cut := range l {
		block = block*cut.Owners + position[axis]
	}
	return block
}

// Bounds returns a block's indices along each axis, as [lo, hi).
func (l Lattice) Bounds(block int) (lo, hi []int) {
	lo, hi = make([]int, len(l)), make([]int, len(l))
	for axis, part := range l.Position(block) {
		lo[axis], hi[axis] = l[axis].Bounds(part)
	}
	return lo, hi
}

// Span is some neighbouring indices along one axis that lie in one of its parts.
type Span struct {
	Part int
	// Index is the first. Wrapped is the same brought within the axis.
	Index, Wrapped int
	Length         int
}

// Spans divides [lo, hi) among the parts of an axis. Indices beyond its ends wrap
// around if it is periodic, and are otherwise left out.
func (l Lattice) Spans(axis, lo, hi int, isPeriodic bool) iter.Seq[Span] {
	cut := l[axis]
	if !isPeriodic || cut.Length == 0 {
		lo, hi = max(lo, 0), min(hi, cut.Length)
	}
	return func(yield func(Span) bool) {
		for index := lo; index < hi; {
			wrapped := (index%cut.Length + cut.Length) % cut.Length
			part := cut.Owner(wrapped)
			_, end := cut.Bounds(part)
			span := Span{part, index, wrapped, min(end-wrapped, hi-index)}
			if !yield(span) {
				return
			}
			index += span.Length
		}
	}
}
