package memnet

import (
	"errors"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// segment is Go's own memory, in which the race detector sees conflicts.
type segment []byte

func (s segment) Memory() []byte     { return s }
func (segment) Claim(int, int) error { return nil }
func (segment) Seal()                {}
func (segment) Detach()              {}
func (segment) Close()               {}

type passage struct {
	from, to int
	name     uint64
}

// NewSegment implements fabric.Memory.
func (*Network) NewSegment(size int) (fabric.Segment, error) {
	words := make([]uint64, size/8+1) // aligned for any type
	return segment(unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size)), nil
}

// Pass implements fabric.Memory.
func (n *Network) Pass(to int, name uint64, passed fabric.Segment) error {
	n.fabric.mu.Lock()
	defer n.fabric.mu.Unlock()
	n.fabric.segments[passage{n.id, to, name}] = passed
	return nil
}

// Take implements fabric.Memory.
func (n *Network) Take(from int, name uint64, _ int) (fabric.Segment, error) {
	n.fabric.mu.Lock()
	defer n.fabric.mu.Unlock()
	way := passage{from, n.id, name}
	passed := n.fabric.segments[way]
	if delete(n.fabric.segments, way); passed == nil {
		return nil, errors.New("no segment was passed")
	}
	return passed, nil
}
