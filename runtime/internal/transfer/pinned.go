package transfer

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime/device"
)

// mostPinned bounds the host memory that is kept between transfers.
const mostPinned = 512 << 20

// roundUp leaves up to an eighth spare, so that a buffer serves similar sizes too.
func roundUp(bytes int) int {
	step := 1 << max(bits.Len(uint(bytes))-4, 12)
	return (bytes + step - 1) / step * step
}

func suits(b device.Buffer, bytes int) bool { return bytes <= b.Len() && b.Len() <= 2*roundUp(bytes) }

// pinnedShelf keeps host buffers, since pinning takes longer than a copy.
type pinnedShelf struct {
	mu    sync.Mutex
	spare []pinnedBuffer // oldest first
	bytes int
}

type pinnedBuffer struct {
	device.Buffer
	owner device.Device
}

func (s *pinnedShelf) take(d device.Device, bytes int) (pinnedBuffer, error) {
	s.mu.Lock()
	i := slices.IndexFunc(s.spare, func(b pinnedBuffer) bool { return b.owner == d && suits(b, bytes) })
	if i >= 0 {
		defer s.mu.Unlock()
		return s.remove(i), nil
	}
	s.mu.Unlock()
	b, err := d.AllocHost(roundUp(bytes))
	return pinnedBuffer{b, d}, err
}

func (s *pinnedShelf) remove(i int) pinnedBuffer {
	b := s.spare[i]
	s.spare, s.bytes = slices.Delete(s.spare, i, i+1), s.bytes-b.Len()
	return b
}

func (s *pinnedShelf) put(b pinnedBuffer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spare, s.bytes = append(s.spare, b), s.bytes+b.Len()
	s.shrink(mostPinned)
}

func (s *pinnedShelf) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shrink(0)
}

func (s *pinnedShelf) shrink(bytes int) {
	for s.bytes > bytes {
		_ = s.remove(0).Close() // it fails only if the device was closed first
	}
}
