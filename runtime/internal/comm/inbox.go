package comm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

var (
	errClosedPeer = errors.New("it has closed")

	// ErrOtherType reports a message whose elements are not the receiver's.
	ErrOtherType = errors.New("the message has elements of another type")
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
	header fabric.Header
	data   []byte
	serial uint64
}

// arrival is the message whose frames are coming in.
type arrival struct {
	message
	active bool
	into   *operation // the receive whose buffer data is, if any
}

// Frame implements fabric.Receiver.
func (e *endpoint) Frame(from int, header fabric.Header, payload []byte) {
	p := e.peer(from)
	if op := p.posted.first; op != nil && header.Kind >= firstSpace && len(payload) == header.Size &&
		keyOf(op.header) == keyOf(header) && op.refusal(header) == nil { // the usual case, done quickly
		p.received++
		e.complete(op, message{header, op.data[:copy(op.data, payload)], p.received})
		return
	}
	a := &p.arriving
	if header.Kind != fabric.Continued {
		if !a.active {
			e.arrivals++
		}
		*a = arrival{message: message{header: header}, active: true}
		if header.Kind >= firstSpace {
			p.received++
			a.serial = p.received
		}
		e.matchArrival(p)
	} else {
		// The full size is not taken sooner, as the receive is often just about to come.
		a.data = slices.Grow(a.data[:header.Tag], a.header.Size-header.Tag)
	}
	a.data = append(a.data, payload...)
	e.noteFrame(p)
}

// Fill implements fabric.Receiver.
func (e *endpoint) Fill(from, n int, read func(into []byte) bool) {
	p := e.peer(from)
	a := &p.arriving
	have := len(a.data)
	a.data = slices.Grow(a.data, a.header.Size-have)
	if read(a.data[have : have+n]) {
		a.data = a.data[:have+n]
		e.noteFrame(p)
	}
}

func (e *endpoint) noteFrame(p *peer) {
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
func (e *endpoint) matchArrival(p *peer) {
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
		return ErrOtherType
	case header.Size > len(op.data):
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
func (e *endpoint) dispatch(p *peer, m message, op *operation) {
	h := m.header
	switch h.Kind {
	case kindNudge:
		p.posted.each(func(op *operation) {
			if op.header.Kind == kindNudge {
				e.finish(op, nil)
			}
		})
	case kindAbandon:
		e.abandon(h.Tag, outOfStep(m.data))
	case kindCall:
		e.serve(p, m)
	case kindCancel:
		if cancel := p.running[h.Tag]; cancel != nil {
			cancel()
		}
	case kindReply:
		e.takeReply(p, m, op)
	case kindCredit:
		e.takeCredit(p, h.Tag)
	case kindOffer, kindGrant, kindWithdraw:
		e.negotiate(p, h.Kind, key{h.Check, h.Tag})
	case kindBye:
		if op != nil {
			e.finish(op, nil)
		}
		if p.isRemote {
			e.sayBye(p)
		}
		e.depart(p, fmt.Errorf("locale %d has gone: %w", p.id, errClosedPeer))
	default:
		if op != nil {
			e.complete(op, m)
		} else if e.closed == nil {
			if p.early == nil {
				p.early = map[key][]message{}
			}
			p.early[keyOf(h)] = append(p.early[keyOf(h)], m)
		}
	}
}

func (e *endpoint) complete(op *operation, m message) {
	op.header, op.data, op.serial = m.header, m.data, m.serial
	if m.header.Kind >= firstSpace {
		e.giveCredit(op.peer, cost(m.header))
	}
	e.finish(op, nil)
}

// post starts a receive.
func (e *endpoint) post(p *peer, header fabric.Header, buffer []byte, anySize bool) *operation {
	op := e.newOperation(p, header, buffer)
	op.anySize = anySize
	if len(p.early) > 0 && e.takeEarly(op) {
		return op
	}
	if err := p.absence(); err != nil {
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
func (e *endpoint) takeEarly(op *operation) bool {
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
func (e *endpoint) stopFilling(op *operation) {
	a := &op.peer.arriving
	a.into, a.data = nil, slices.Clone(a.data)
}
