package dist

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

type operation int

const (
	get operation = iota
	put
	add // its data is the delta, and then the old value
	operationCount
)

func (o operation) String() string { return [...]string{"Get", "Put", "Add"}[o] }

// pieceBytes bounds what one call to another node carries, and so holds there.
const pieceBytes = 1 << 20

func (s *store) checkRange(lo, count int) error {
	if lo < 0 || lo > s.layout.Length-count {
		return fmt.Errorf("[%d:%d] is outside the array's %d elements", lo, lo+count, s.layout.Length)
	}
	return nil
}

// access applies an operation to the elements from lo on, one owner at a time.
func (s *store) access(ctx context.Context, o operation, lo int, data []byte) error {
	err := s.checkRange(lo, len(data)/s.width)
	for err == nil && len(data) > 0 {
		owner := s.layout.Owner(lo)
		first, end := s.layout.Bounds(owner)
		part := data[:min(len(data), (end-lo)*s.width)]
		err = s.accessBlock(ctx, o, owner, (lo-first)*s.width, part)
		lo, data = end, data[len(part):]
	}
	if err != nil {
		return fmt.Errorf("%v on locale %d: %w", o, s.session.ID, err)
	}
	return nil
}

func (s *store) accessBlock(ctx context.Context, o operation, owner, offset int, data []byte) error {
	if err := s.session.Reach(ctx, owner); err != nil {
		return err
	}
	// A co-locale's block outlives it, but a program should fail the same way
	// wherever its locales are.
	if err := s.session.Absence(owner); err != nil {
		return err
	}
	if isNear, err := s.apply(o, owner, offset, data); isNear || err != nil {
		return err
	}
	for piece := range slices.Chunk(data, pieceBytes) {
		if err := s.ask(ctx, o, owner, offset, piece); err != nil {
			return err
		}
		offset += len(piece)
	}
	return nil
}

// apply does an operation if the owner's block is mapped here.
func (s *store) apply(o operation, owner, offset int, data []byte) (isNear bool, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	block, isNear := s.near[owner]
	switch {
	case s.segment == nil:
		return false, errClosed
	case !isNear:
	case o == get:
		copy(data, block[offset:])
	case o == put:
		copy(block[offset:], data)
	default:
		delta := binary.NativeEndian.Uint64(data)
		sum := atomic.AddUint64(&codec.Elements[uint64](block[offset:])[0], delta)
		binary.NativeEndian.PutUint64(data, sum-delta)
	}
	return isNear, nil
}

// ask has the owner apply an operation. A request is the offset and then the
// data, or for a Get its length.
func (s *store) ask(ctx context.Context, o operation, owner, offset int, data []byte) error {
	operand, into := data, data
	switch o {
	case get:
		operand = binary.NativeEndian.AppendUint64(nil, uint64(len(data)))
	case put:
		into = nil
	}
	request := binary.NativeEndian.AppendUint64(comm.NewCall(s.names[o], 8+len(operand)), uint64(offset))
	if _, err := s.session.Call(ctx, owner, 0, append(request, operand...), into); err != nil {
		return fmt.Errorf("asking locale %d: %w", owner, err)
	}
	return nil
}

// serve answers other nodes' requests for this locale's block.
func (s *store) serve() {
	for o := range operationCount {
		s.names[o] = fmt.Sprintf("%v of array %d", o, s.number)
		comm.Unhandle(s.names[o]) // an earlier Locale may have left its array open
		comm.Handle(s.names[o], func(_ context.Context, _ comm.Locale, _ uint32, request []byte) ([]byte, error) {
			offset, data := int(binary.NativeEndian.Uint64(request)), request[8:]
			if o == get {
				data = make([]byte, binary.NativeEndian.Uint64(data))
			}
			if _, err := s.apply(o, s.session.ID, offset, data); err != nil || o == put {
				return nil, err
			}
			return data, nil
		})
	}
}

func (s *store) stopServing() {
	for _, name := range s.names {
		comm.Unhandle(name)
	}
}
