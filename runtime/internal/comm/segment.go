package comm

import (
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
)

// CheckRoom refuses memory that would only get the process killed.
func CheckRoom(bytes int) error {
	if available, known := shm.Available(); known && bytes > available {
		return fmt.Errorf("its node needs %d bytes of memory for this, and has %d free; use more nodes or less data", bytes, available)
	}
	return nil
}

// ShareSegment gives the locales of each node one segment, of a size that is not
// 0, in which each has claimed its own range. It must follow an Agree. Every
// locale has called mapped before any returns. If there is an error, it is the
// caller who closes a segment that mapped was given.
func (r *Round) ShareSegment(size, ownOffset, ownSize int, mapped func(*shm.Segment)) (err error) {
	var segment *shm.Segment
	s, e := r.session, r.session.endpoint
	leader := s.near[0]
	if s.ID == leader {
		if err = CheckRoom(size); err == nil {
			segment, err = shm.NewSegment(size)
		}
		for _, id := range s.near[1:] {
			if err == nil {
				err = e.withMemory(id, func() error { return s.memory.Pass(id, segment) })
			}
		}
	}
	if _, err = r.Agree(nil, err, nil); err != nil {
		if segment != nil {
			segment.Close()
		}
		return err
	}
	if s.ID != leader {
		err = e.withMemory(leader, func() (err error) {
			segment, err = s.memory.Take(leader, size)
			return err
		})
	}
	if err == nil {
		err = segment.Claim(ownOffset, ownSize)
		segment.Seal()
		mapped(segment)
	}
	_, err = r.Agree(nil, err, nil)
	return err
}

// withMemory runs a method of the node's network that concerns a peer.
func (e *endpoint) withMemory(id int, method func() error) error {
	e.mu.Lock()
	defer e.unlock()
	_, err := e.reach(id)
	if err == nil {
		err = method()
	}
	if err != nil {
		return fmt.Errorf("sharing memory with locale %d: %w", id, err)
	}
	return nil
}
