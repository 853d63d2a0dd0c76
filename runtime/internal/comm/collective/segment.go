package collective

import (
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// ShareSegment gives the locales of each node one segment, of a size that is not
// 0, in which each has claimed its own range. It must follow an Agree. Every
// locale has called mapped before any returns. If there is an error, it is the
// caller who closes a segment that mapped was given.
func (r *Round) ShareSegment(size, ownOffset, ownSize int, mapped func(fabric.Segment)) (err error) {
	var segment fabric.Segment
	t, memory := r.team, r.team.route.Memory
	leader := t.place.near[0]
	if t.ID == leader {
		segment, err = memory.NewSegment(size)
		for _, id := range t.place.near[1:] {
			if err == nil {
				err = sharingWith(id, memory.Pass(t.port.JobID(id), t.Name, segment))
			}
		}
	}
	if _, err = r.Agree(nil, err, nil); err != nil {
		if segment != nil {
			segment.Close()
		}
		return err
	}
	if t.ID != leader {
		segment, err = memory.Take(t.port.JobID(leader), t.Name, size)
		err = sharingWith(leader, err)
	}
	if err == nil {
		err = segment.Claim(ownOffset, ownSize)
		segment.Seal()
		mapped(segment)
	}
	_, err = r.Agree(nil, err, nil)
	return err
}

func sharingWith(id int, err error) error {
	if err != nil {
		return fmt.Errorf("sharing memory with locale %d: %w", id, err)
	}
	return nil
}
