package mailbox

import (
	"sync"
)

// mostSpares bounds the buffers that a box keeps unused.
const mostSpares = 4 * window

// spares recycles the memory of batches, since new memory is not in the cache and
// may not even be mapped yet.
type spares struct {
	size int

	mu      sync.Mutex
	buffers [][]byte
}

// get returns a buffer of the full size, which is aligned for any type.
func (s *spares) get() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.buffers) - 1; last >= 0 {
		buffer := s.buffers[last]
		s.buffers = s.buffers[:last]
		return buffer
	}
	return make([]byte, s.size)
}

// roomFor returns an empty buffer for a batch, or nil if that would waste most of it.
func (s *spares) roomFor(size int) []byte {
	if size < s.size/4 {
		return nil
	}
	return s.get()[:0]
}

// put takes a batch that is no longer needed, whether or not it came from get.
func (s *spares) put(batch []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cap(batch) >= s.size && len(s.buffers) < mostSpares {
		s.buffers = append(s.buffers, batch[:s.size])
	}
}
