package match

import "github.com/golaunch/golaunch/runtime/internal/comm/fabric"

// control implements fabric.Control: a Port whose endpoint is locked.
type control Port

// Control implements fabric.Port.
func (port *Port) Control(act func(fabric.Control)) {
	port.e.mu.Lock()
	defer port.e.unlock()
	act((*control)(port))
}

func (c *control) Tell(to int, header fabric.Header, data []byte) {
	if port := (*Port)(c); port.closure() == nil {
		c.e.tell(port.peer(to), port.outbound(to, header, len(data)), data)
	}
}

func (c *control) Rouse() {
	c.sleeping.each(func(op *operation) { c.e.finish(op, nil) })
}

func (c *control) Refuse(fromTag int, cause error) {
	if fromTag < c.refusedFrom {
		c.refusedFrom, c.refusal = fromTag, cause
		(*Port)(c).fail(cause, func(op *operation) bool { return op.header.Tag >= fromTag })
	}
}

// admit says why if no wait with a tag may begin.
func (port *Port) admit(tag int) error {
	if err := port.closure(); err != nil || tag < port.refusedFrom {
		return err
	}
	return port.refusal
}

func (c *control) Linked() (members []int) {
	for _, p := range c.e.known {
		if member, isMember := c.group.member(p.id); isMember && p.id != c.e.id {
			members = append(members, member)
		}
	}
	return members
}

func (c *control) HasSleeper() bool {
	for place := c.e.beds.Front(); place != nil; place = place.Next() {
		if op := place.Value.(*bed).op; op.port == (*Port)(c) && !op.done {
			return true
		}
	}
	return false
}

func (c *control) Kept() (kept []fabric.Envelope) {
	for _, p := range c.e.known {
		member, _ := c.group.member(p.id)
		for k, queue := range p.early {
			if k.kind>>kindBits != c.channel {
				continue
			}
			for _, m := range queue {
				m.header.Kind &= kindMask
				kept = append(kept, fabric.Envelope{From: member, Header: m.header})
			}
		}
	}
	return kept
}
