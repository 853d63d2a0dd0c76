package npy

import (
	"iter"
	"slices"
)

// Block is a rectangular part of an array, and the memory that holds it.
type Block struct {
	// Lo and Hi bound it along each axis, as [lo, hi).
	Lo, Hi []int
	// Memory begins with the element at Lo.
	Memory []byte
	// Strides gives the elements between neighbours along each axis.
	Strides []int
}

// pieceBytes is about how much is read or written between looks at the context.
const pieceBytes = 1 << 20

// axis is one loop of a walk over a block. Its strides are in bytes.
type axis struct{ length, fileStride, memoryStride int }

// walk visits a block's items in the order of the file.
type walk struct {
	start int64
	outer []axis // slowest first
	line  axis
	// runBytes is how much of the block lies together in the file.
	runBytes int
}

// piece is some items that are neighbours in the file.
type piece struct {
	fileOffset          int64
	memoryOffset, count int
}

// newWalk takes a block of elements, each of which is an array of elementShape
// items of itemBytes in memory.
func newWalk(h header, b Block, elementShape []int, itemBytes int) walk {
	axes := make([]axis, len(h.shape))
	lo := slices.Concat(b.Lo, make([]int, len(elementShape)))
	elementBytes := itemBytes
	for i, length := range slices.Backward(elementShape) {
		axes[len(b.Lo)+i] = axis{length: length, memoryStride: elementBytes}
		elementBytes *= length
	}
	for i := range b.Lo {
		axes[i] = axis{length: b.Hi[i] - b.Lo[i], memoryStride: b.Strides[i] * elementBytes}
	}
	shape := slices.Clone(h.shape)
	if h.isFortran {
		slices.Reverse(axes)
		slices.Reverse(shape)
		slices.Reverse(lo)
	}

	w := walk{start: h.dataStart, runBytes: h.dtype.size}
	for i, stride := len(axes)-1, h.dtype.size; i >= 0; i, stride = i-1, stride*shape[i] {
		axes[i].fileStride = stride
		w.start += int64(lo[i] * stride)
		if w.runBytes == stride {
			w.runBytes *= axes[i].length
		}
	}
	w.line, w.outer = axes[len(axes)-1], axes[:len(axes)-1]
	w.lengthenLine()
	return w
}

// lengthenLine joins the axes that merely continue the line.
func (w *walk) lengthenLine() {
	for _, next := range slices.Backward(w.outer) {
		if next.fileStride != w.line.length*w.line.fileStride || next.memoryStride != w.line.length*w.line.memoryStride {
			return
		}
		w.line.length *= next.length
		w.outer = w.outer[:len(w.outer)-1]
	}
}

func (w walk) pieces() iter.Seq[piece] {
	return func(yield func(piece) bool) {
		if w.line.length > 0 && !slices.ContainsFunc(w.outer, func(a axis) bool { return a.length == 0 }) {
			w.visit(w.outer, w.start, 0, yield)
		}
	}
}

func (w walk) visit(outer []axis, fileOffset int64, memoryOffset int, yield func(piece) bool) bool {
	if len(outer) > 0 {
		for i := range outer[0].length {
			if !w.visit(outer[1:], fileOffset+int64(i*outer[0].fileStride), memoryOffset+i*outer[0].memoryStride, yield) {
				return false
			}
		}
		return true
	}
	most := max(pieceBytes/w.line.fileStride, 1)
	for i := 0; i < w.line.length; i += most {
		if !yield(piece{fileOffset + int64(i*w.line.fileStride), memoryOffset + i*w.line.memoryStride, min(most, w.line.length-i)}) {
			return false
		}
	}
	return true
}
