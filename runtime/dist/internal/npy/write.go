package npy

import (
	"bufio"
	"context"
	"io"
	"reflect"
	"slices"
)

// Layout says where everything goes in a new file.
type Layout struct {
	// Header is the start of the file.
	Header []byte

	header       header
	elementShape []int
}

// NewLayout is for an array with at least one axis, whose elements have no pointers.
func NewLayout(element reflect.Type, size []int) (*Layout, error) {
	if err := checkElement(element); err != nil {
		return nil, err
	}
	d, elementShape := dtypeOf(element)
	shape := slices.Concat(size, elementShape)
	encoded, err := encodeHeader(d, shape)
	if err != nil {
		return nil, err
	}
	return &Layout{encoded, header{dtype: d, shape: shape, dataStart: int64(len(encoded))}, elementShape}, nil
}

// Write stores a block whose last stride is 1, and touches no other part of the file.
func (l *Layout) Write(ctx context.Context, file io.WriterAt, b Block) error {
	itemBytes := l.header.dtype.size
	run, position := bufio.NewWriterSize(nil, bufferBytes), int64(-1)
	for p := range newWalk(l.header, b, l.elementShape, itemBytes).pieces() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if p.fileOffset != position {
			if err := run.Flush(); err != nil {
				return err
			}
			run.Reset(io.NewOffsetWriter(file, p.fileOffset))
		}
		n, err := run.Write(b.Memory[p.memoryOffset:][:p.count*itemBytes])
		if err != nil {
			return err
		}
		position = p.fileOffset + int64(n)
	}
	return run.Flush()
}
