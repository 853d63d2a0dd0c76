package npy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
)

// Reader reads blocks of a file whose header has been checked.
type Reader struct {
	// Size is the length of each axis, without those that are within an element.
	Size []int

	file         io.ReaderAt
	header       header
	own          dtype
	elementShape []int
}

// bufferBytes gathers short lines into one system call.
const bufferBytes = 256 << 10

// NewReader refuses a file that is damaged, or has other elements than these.
// It reads only the header.
func NewReader(file io.ReaderAt, fileBytes int64, element reflect.Type) (*Reader, error) {
	if err := checkElement(element); err != nil {
		return nil, err
	}
	h, err := readHeader(io.NewSectionReader(file, 0, fileBytes))
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, header: h}
	r.own, r.elementShape = dtypeOf(element)
	if !h.dtype.holdsSame(r.own) {
		return nil, fmt.Errorf("it holds %.300v, but %v is %v; load it as the type that was saved", h.dtype, element, r.own)
	}
	rank := len(h.shape) - len(r.elementShape)
	if rank < 0 || !slices.Equal(h.shape[rank:], r.elementShape) {
		return nil, fmt.Errorf("its shape is %s, but for elements of %v it must end in %s",
			FormatShape(h.shape), element, FormatShape(r.elementShape))
	}
	r.Size = slices.Clone(h.shape[:rank])
	dataBytes, possible := bytesOf(h.shape, h.dtype.size)
	if !possible {
		return nil, fmt.Errorf("its header is damaged: the shape %s is larger than any file", FormatShape(h.shape))
	}
	if have := fileBytes - h.dataStart; have != int64(dataBytes) {
		return nil, fmt.Errorf("it is damaged: the shape %s takes %d bytes of data, and it has %d", FormatShape(h.shape), dataBytes, have)
	}
	return r, nil
}

func checkElement(element reflect.Type) error {
	if element.Size() == 0 {
		return fmt.Errorf("%v holds no data, so a file cannot hold it", element)
	}
	return nil
}

// Read fills the memory of a block, which has at least one axis.
func (r *Reader) Read(ctx context.Context, b Block) error {
	saved := r.header.dtype
	w := newWalk(r.header, b, r.elementShape, r.own.size)
	isReady := saved.isReadyAs(r.own) && w.line.memoryStride == r.own.size
	run, position := bufio.NewReaderSize(nil, bufferBytes), int64(-1)
	var unconverted []byte
	for p := range w.pieces() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if p.fileOffset != position {
			run.Reset(io.NewSectionReader(r.file, p.fileOffset, int64(w.runBytes)))
		}
		bytes, memory := p.count*saved.size, b.Memory[p.memoryOffset:]
		position = p.fileOffset + int64(bytes)
		into := memory
		if !isReady {
			unconverted = slices.Grow(unconverted[:0], bytes)
			into = unconverted
		}
		if err := readFully(run, into[:bytes]); err != nil {
			return err
		}
		if !isReady {
			convert(items{r.own, memory, w.line.memoryStride}, items{saved, into[:bytes], saved.size}, p.count)
		}
	}
	return nil
}
