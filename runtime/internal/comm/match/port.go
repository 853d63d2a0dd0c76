package match

import (
	"math"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Group is the members of some ports.
type Group struct {
	ids      []int    // of each member in the job; nil if the group is the whole job
	channels []uint32 // each member's first; nil if all have firstChannel
	members  map[int]int
	size     int
}

// firstChannel is what an Endpoint's first Reserve returns.
const firstChannel = 1

// WholeJob is the group for the channels that all locales reserve first.
func WholeJob(locales int) *Group { return &Group{size: locales} }

// NewGroup takes each member's ID in the job, and what Reserve returned there.
// Each member chooses its own channels, so groups can be made side by side.
func NewGroup(ids []int, channels []uint32) *Group {
	g := &Group{ids: ids, channels: channels, members: make(map[int]int, len(ids)), size: len(ids)}
	for member, id := range ids {
		g.members[id] = member
	}
	return g
}

func (g *Group) id(member int) int {
	if g.ids == nil {
		return member
	}
	return g.ids[member]
}

func (g *Group) member(id int) (member int, isMember bool) {
	if g.ids == nil {
		return id, true
	}
	member, isMember = g.members[id]
	return member, isMember
}

func (g *Group) channel(member int) uint32 {
	if g.channels == nil {
		return firstChannel
	}
	return g.channels[member]
}

// Reserve returns the first of some consecutive channels that are not in use.
func (e *Endpoint) Reserve(count uint32) uint32 {
	e.mu.Lock()
	defer e.mu.Unlock()
	for free := uint32(0); free < count; {
		if e.lastChannel = (e.lastChannel + 1) & channelMask; e.lastChannel == 0 || e.ports[e.lastChannel] != nil {
			free = 0
		} else {
			free++
		}
	}
	return e.lastChannel - count + 1
}

// Port implements fabric.Port.
type Port struct {
	e       *Endpoint
	group   *Group
	offset  uint32 // from each member's first channel
	channel uint32
	hooks   fabric.Hooks
	peers   []*peer // by member; nil until first needed

	closed   atomic.Pointer[error]
	anyLeft  atomic.Bool
	left     map[int]error // the members that have closed this port
	watched  map[int]bool  // those that will say so
	deaths   []error       // that no receive from anyone has reported yet
	sleeping operations

	refusedFrom int
	refusal     error
}

// Open returns the port on one of a group's channels. Messages for it are dropped
// until then.
func (e *Endpoint) Open(group *Group, offset uint32, hooks fabric.Hooks) *Port {
	self, _ := group.member(e.id)
	port := &Port{e: e, group: group, offset: offset, channel: group.channel(self) + offset, hooks: hooks, refusedFrom: math.MaxInt}
	port.peers = make([]*peer, group.size)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed != nil {
		port.closed.Store(new(e.closed))
	} else {
		e.ports[port.channel] = port
	}
	return port
}

// JobID implements fabric.Port.
func (port *Port) JobID(member int) int { return port.group.id(member) }

func (port *Port) peer(member int) *peer {
	if p := port.peers[member]; p != nil {
		return p
	}
	return port.connect(member)
}

func (port *Port) connect(member int) *peer {
	port.peers[member] = port.e.peer(port.group.id(member))
	return port.peers[member]
}

// outbound addresses a header to a member's end of the port.
func (port *Port) outbound(to int, header fabric.Header, size int) fabric.Header {
	header.Kind |= (port.group.channel(to) + port.offset) << kindBits
	header.Size = size
	return header
}

func (port *Port) inbound(header fabric.Header) fabric.Header {
	header.Kind |= port.channel << kindBits
	return header
}

func (port *Port) closure() error {
	if err := port.closed.Load(); err != nil {
		return *err
	}
	return nil
}

// absence says why if a peer has gone, or has closed this port.
func (port *Port) absence(p *peer) error {
	if err := p.absence(); err != nil || port == nil || port.left == nil {
		return err
	}
	return port.left[p.id]
}

// Absence implements fabric.Port.
func (port *Port) Absence(member int) error {
	if err := port.closure(); err != nil {
		return err
	}
	e := port.e
	if p := e.peers[port.group.id(member)].Load(); p != nil && !port.anyLeft.Load() {
		return p.absence()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := port.closure(); err != nil {
		return err
	}
	return port.absence(port.peer(member))
}

// Close implements fabric.Port.
func (port *Port) Close(cause error) {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if port.closure() != nil {
		return
	}
	if port.shut(cause); port.group.ids == nil {
		return // the whole job's ports close only before a bye
	}
	for _, member := range (*control)(port).Linked() {
		e.tell(port.peer(member), fabric.Header{Kind: kindClosed, Tag: int(port.group.channel(member) + port.offset)}, nil)
	}
}

func (port *Port) shut(cause error) {
	e := port.e
	port.closed.Store(&cause)
	delete(e.ports, port.channel)
	port.fail(cause, func(*operation) bool { return true })
	for _, p := range e.known {
		for k, queue := range p.early {
			if k.kind>>kindBits == port.channel {
				delete(p.early, k)
				for _, m := range queue {
					e.consume(p, m)
				}
			}
		}
	}
}

// fail ends the chosen ones of the port's waits.
func (port *Port) fail(cause error, isChosen func(*operation) bool) {
	e := port.e
	for _, p := range e.known {
		e.failWaiting(p, cause, func(op *operation) bool { return op.port == port && isChosen(op) })
	}
	for _, list := range []*operations{&port.sleeping, &e.fromAnyone} {
		list.each(func(op *operation) {
			if op.port == port && isChosen(op) {
				e.finish(op, cause)
			}
		})
	}
}

// watch has a peer say when it closes the port. A peer tells only the locales that
// it has a link to, as telling all would link every pair.
func (port *Port) watch(p *peer) {
	if port.watched[p.id] || p.id == port.e.id {
		return
	}
	if port.watched == nil {
		port.watched = map[int]bool{}
	}
	port.watched[p.id] = true
	member, _ := port.group.member(p.id)
	port.e.tell(p, fabric.Header{Kind: kindWatch, Tag: int(port.group.channel(member) + port.offset), Check: port.channel}, nil)
}

func (e *Endpoint) takeWatch(p *peer, header fabric.Header) {
	switch {
	case e.closed != nil:
		e.sayBye(p)
	case e.ports[uint32(header.Tag)] == nil:
		e.tell(p, fabric.Header{Kind: kindClosed, Tag: int(header.Check)}, nil)
	default:
		e.tell(p, fabric.Header{Kind: kindOpen}, nil)
	}
}

func (e *Endpoint) takeClosed(p *peer, channel uint32) {
	port := e.ports[channel]
	if port == nil || port.absence(p) != nil {
		return
	}
	member, _ := port.group.member(p.id)
	cause := hasGone(member, errClosedPeer)
	if port.left == nil {
		port.left = map[int]error{}
	}
	port.left[p.id] = cause
	port.anyLeft.Store(true)
	e.failWaiting(p, cause, func(op *operation) bool { return op.port == port })
	port.noteDeparture(member, cause)
}

func (port *Port) noteDeparture(member int, cause error) {
	p := port.peer(member)
	port.sleeping.each(func(op *operation) {
		if op.peer == p {
			port.e.finish(op, cause)
		}
	})
	if p.hasDied && port.left[p.id] == nil {
		port.deaths = append(port.deaths, cause)
	}
	port.failIfDeserted()
	if port.hooks.Gone != nil {
		port.hooks.Gone((*control)(port), member)
	}
}
