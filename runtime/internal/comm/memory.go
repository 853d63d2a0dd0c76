package comm

import (
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
)

// nodeMemory implements fabric.Memory over the links of a node's network.
type nodeMemory struct{ *job }

func (m nodeMemory) NewSegment(size int) (fabric.Segment, error) {
	segment, err := shm.NewSegment(size)
	if err != nil {
		return nil, err
	}
	return segment, nil
}

func (m nodeMemory) Pass(to int, name uint64, segment fabric.Segment) error {
	return m.endpoint.WithLink(to, func() error { return m.memory.Pass(to, name, segment.(*shm.Segment)) })
}

func (m nodeMemory) Take(from int, name uint64, size int) (segment fabric.Segment, err error) {
	err = m.endpoint.WithLink(from, func() error {
		taken, err := m.memory.Take(from, name, size)
		if err == nil {
			segment = taken
		}
		return err
	})
	return segment, err
}
