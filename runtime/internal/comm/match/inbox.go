package match

import (
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// TooLongError reports a message that does not fit the receiver's buffer.
type TooLongError struct{ Bytes int }

func (e *TooLongError) Error() string { return fmt.Sprintf("the message has %d bytes", e.Bytes) }

// inbox matches a peer's messages with receives.
type inbox struct {
	posted   operations
	early    map[key][]message // that came before their receive
	arriving arrival
	received uint64
}

type message struct {
	header  fabric.Header
	data    []byte
	serial  uint64
	arrival uint64 // its place among all that were kept
}

// arrival is the message whose frames are coming in.
type arrival struct {
	message
	active bool
	into   *operation // the receive whose buffer data is, if any
}

// Frame implements fabric.Receiver.
func (e *Endpoint) Frame(from int, header fabric.Header, payload []byte) {
	p := e.peer(from)
	if op := p.posted.first; op != nil && op.takesAsItIs(header, len(payload)) { // the usual case, done quickly
		e.noteMessage(p, header)
		op.header, op.data, op.serial = header, op.data[:copy(op.data, payload)], p.received
		if header.Kind&fabric.Credited != 0 {
			e.giveCredit(p, cost(header))
		}
		e.finish(op, nil)
		return
	}
	a := &p.arriving
	if header.Kind != fabric.Continued {
		if !a.active {
			e.arrivals++
		}
		e.noteMessage(p, header)
		*a = arrival{message: message{header: header, serial: p.received}, active: true}
		if e.matchArrival(p); a.into == nil && header.Kind&fabric.Hooked != 0 && header.Size > longestAtOnce {
			a.data = e.roomFor(header)
		}
	} else {
		// The full size is not taken sooner, as the receive is often just about to come.
		a.data = slices.Grow(a.data[:header.Tag], a.header.Size-header.Tag)
	}
	a.data = append(a.data, payload...)
	e.noteFrame(p)
}

// takesAsItIs reports whether a frame is a port's whole message, which fits a receive.
func (op *operation) takesAsItIs(header fabric.Header, length int) bool {
	return header.Kind == op.header.Kind && header.Tag == op.header.Tag && header.Check == op.header.Check &&
		length == header.Size && length <= len(op.data) && op.port != nil
}

func (e *Endpoint) roomFor(header fabric.Header) []byte {
	if port := e.ports[header.Kind>>kindBits]; port != nil && port.hooks.Room != nil {
		return port.hooks.Room(header.Size)
	}
	return nil
}

// noteMessage counts a message whose first frame has come.
func (e *Endpoint) noteMessage(p *peer, header fabric.Header) {
	p.wasHeard = true
	if header.Kind&fabric.Credited != 0 {
		p.received++
	}
	if header.Kind&fabric.Uncounted == 0 {
		e.traffic.Received++
	}
}

// Fill implements fabric.Receiver.
func (e *Endpoint) Fill(from, n int, read func(into []byte) bool) {
	p := e.peer(from)
	a := &p.arriving
	have := len(a.data)
	a.data = slices.Grow(a.data, a.header.Size-have)
	if read(a.data[have : have+n]) {
		a.data = a.data[:have+n]
		e.noteFrame(p)
	}
}

func (e *Endpoint) noteFrame(p *peer) {
	a := &p.arriving
	if a.into != nil {
		a.into.frames++
	}
	if len(a.data) == a.header.Size {
		e.matchArrival(p)
		whole, op := a.message, a.into
		*a = arrival{}
		e.arrivals--
		e.dispatch(p, whole, op)
	}
}

// matchArrival directs the arriving message into the first receive that takes it.
func (e *Endpoint) matchArrival(p *peer) {
	for a := &p.arriving; a.into == nil; {
		op := p.posted.find(keyOf(a.header))
		if op == nil {
			return
		}
		if err := op.refusal(a.header); err != nil {
			e.finish(op, err)
			continue
		}
		op.unlist()
		a.into, a.data = op, op.fill(a.message)
	}
}

func (op *operation) refusal(header fabric.Header) error {
	switch {
	case op.anySize:
	case header.Check != op.header.Check:
		return fabric.ErrOtherCheck
	case header.Size > len(op.data) && !op.fromAnyone:
		return &TooLongError{header.Size}
	}
	return nil
}

// fill moves as much of a message as has come into the receive's buffer.
func (op *operation) fill(m message) []byte {
	if m.header.Size > len(op.data) {
		return m.data
	}
	return op.data[:copy(op.data, m.data)]
}

// dispatch acts on a whole message, and completes its receive if it has one.
func (e *Endpoint) dispatch(p *peer, m message, op *operation) {
	if op == nil && e.fromAnyone.first != nil {
		op = e.matchAnyone(p, m.header)
	}
	if op != nil {
		e.complete(op, m)
	}
	if m.header.Kind <= kindMask {
		e.obey(p, m.header)
	} else if op == nil {
		e.leaveWithPort(p, m)
	}
}

// obey acts on a frame from the peer's endpoint itself.
func (e *Endpoint) obey(p *peer, h fabric.Header) {
	switch h.Kind {
	case kindCredit:
		e.takeCredit(p, h.Tag)
	case kindOffer, kindGrant, kindWithdraw:
		e.negotiate(p, h.Kind, key{h.Check, h.Tag})
	case kindWatch:
		e.takeWatch(p, h)
	case kindClosed:
		e.takeClosed(p, uint32(h.Tag))
	case kindBye:
		e.takeBye(p)
	}
}

// leaveWithPort deals with a message that no receive waits for.
func (e *Endpoint) leaveWithPort(p *peer, m message) {
	switch port := e.ports[m.header.Kind>>kindBits]; {
	case port == nil:
		e.consume(p, m)
	case m.header.Kind&fabric.Hooked != 0:
		from, _ := port.group.member(p.id)
		m.header.Kind &= kindMask
		if m.header.Kind&fabric.Urgent != 0 {
			e.readied, e.reserve.wasAsked = true, true // the hook usually has work for a goroutine
		}
		port.hooks.Message((*control)(port), from, m.header, m.data)
	default:
		if p.early == nil {
			p.early = map[key][]message{}
		}
		e.kept++
		m.arrival = e.kept
		p.early[keyOf(m.header)] = append(p.early[keyOf(m.header)], m)
	}
}

func (e *Endpoint) complete(op *operation, m message) {
	op.header, op.data, op.serial = m.header, m.data, m.serial
	e.consume(op.peer, m)
	e.finish(op, nil)
}

// consume lets the sender know, in time, that a message is no longer kept.
func (e *Endpoint) consume(p *peer, m message) {
	if m.header.Kind&fabric.Credited != 0 {
		e.giveCredit(p, cost(m.header))
	}
}

// post starts a receive.
func (e *Endpoint) post(port *Port, p *peer, header fabric.Header, buffer []byte, anySize bool) *operation {
	op := e.newOperation(port, p, header, buffer)
	op.anySize = anySize
	if len(p.early) > 0 && e.takeEarly(op) {
		return op
	}
	if err := port.absence(p); err != nil {
		e.finish(op, err)
		return op
	}
	p.posted.push(op)
	if p.arriving.active {
		e.matchArrival(p)
	}
	if len(p.offers) > 0 {
		e.grant(p, keyOf(header))
	}
	return op
}

// takeEarly ends a receive with a message that has already come, if one has.
func (e *Endpoint) takeEarly(op *operation) bool {
	early, k := op.peer.early, keyOf(op.header)
	queue := early[k]
	if len(queue) == 0 {
		return false
	}
	m := queue[0]
	if err := op.refusal(m.header); err != nil {
		e.finish(op, err)
		return true
	}
	if queue[0] = (message{}); len(queue) == 1 {
		delete(early, k)
	} else {
		early[k] = queue[1:]
	}
	m.data = op.fill(m)
	e.complete(op, m)
	return true
}

// stopFilling frees a receive's buffer, and keeps the message for another.
func (e *Endpoint) stopFilling(op *operation) {
	a := &op.peer.arriving
	a.into, a.data = nil, slices.Clone(a.data)
}
