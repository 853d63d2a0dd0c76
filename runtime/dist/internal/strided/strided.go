// Package strided copies rectangular regions between arrays of any rank.
package strided

import "slices"

// Place is where a region lies in an array.
type Place struct {
	Start int
	// Strides gives the elements between neighbours along each axis. The last is 1.
	Strides []int
}

// Packed returns the strides of an array of some lengths, and its number of elements.
func Packed(lengths []int) (strides []int, count int) {
	strides, count = make([]int, len(lengths)), 1
	for axis, length := range slices.Backward(lengths) {
		strides[axis] = count
		count *= length
	}
	return strides, count
}

// Move is a copy that has been worked out, to be made any number of times.
type Move struct {
	to, from int
	loops    []loop // outermost first
	run      int    // elements that are neighbours on both sides
}

type loop struct{ length, toStride, fromStride int }

// NewMove plans the copy of a region of some lengths.
func NewMove(lengths []int, to, from Place) Move {
	if slices.Contains(lengths, 0) {
		return Move{}
	}
	m := Move{to: to.Start, from: from.Start, run: 1}
	for axis, length := range slices.Backward(lengths) {
		next := loop{length, to.Strides[axis], from.Strides[axis]}
		switch {
		case length == 1:
		case m.loops == nil && next.toStride == m.run && next.fromStride == m.run:
			m.run *= length
		default:
			m.loops = slices.Insert(m.loops, 0, next)
		}
	}
	return m
}

// IsOnePiece reports whether the region has no gaps on either side.
func (m Move) IsOnePiece() bool { return m.loops == nil }

// Copy makes a move.
func Copy[T any](m Move, to, from []T) {
	copyLoops(m.loops, m.run, to[m.to:], from[m.from:])
}

func copyLoops[T any](loops []loop, run int, to, from []T) {
	if len(loops) == 0 {
		copy(to[:run], from[:run])
		return
	}
	l := loops[0]
	switch {
	case len(loops) > 1:
		for i := range l.length {
			copyLoops(loops[1:], run, to[i*l.toStride:], from[i*l.fromStride:])
		}
	case run == 1: // a face across the last axis, for which copy is too slow
		for i := range l.length {
			to[i*l.toStride] = from[i*l.fromStride]
		}
	default:
		for i := range l.length {
			copy(to[i*l.toStride:][:run], from[i*l.fromStride:][:run])
		}
	}
}
