package match

import (
	"context"
	"errors"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Receipt describes a message that was received.
type Receipt struct {
	From int
	Data []byte
	// Serial numbers the credited messages between two locales, from 1.
	Serial uint64
}

// Send returns once data may be reused, with the Serial that its receiver will
// see. After an error, nothing was sent.
func (port *Port) Send(ctx context.Context, call string, to int, header fabric.Header, data []byte) (serial uint64, err error) {
	e := port.e
	e.mu.Lock()
	if err = port.closure(); err == nil {
		p := port.peer(to)
		header = port.outbound(to, header, len(data))
		hasBegun, op := port.sendAtOnce(p, header, data)
		if !hasBegun {
			op = port.queueSend(ctx, p, header, data)
		}
		if serial = p.sent; op != nil {
			op.call = call
			e.wait(ctx, op)
			serial, err = op.serial, op.err
			e.recycle(op)
		}
	}
	e.unlock()
	return serial, err
}

// Recv waits for a message that fits into and has the header's Check. After an
// error, the message stays.
func (port *Port) Recv(ctx context.Context, call string, from int, header fabric.Header, into []byte) (n int, serial uint64, err error) {
	e := port.e
	e.mu.Lock()
	if err = port.closure(); err == nil {
		op := e.post(port, port.peer(from), port.inbound(header), into, false)
		op.call = call
		if e.wait(ctx, op); op.err == nil {
			n, serial = len(op.data), op.serial
		}
		err = op.err
		e.recycle(op)
	}
	e.unlock()
	return n, serial, err
}

// RecvAny waits for the oldest message from any member that has the header's
// Check. Its data is aligned for any type. After an error, the message stays.
func (port *Port) RecvAny(ctx context.Context, call string, header fabric.Header) (Receipt, error) {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if err := port.closure(); err != nil {
		return Receipt{}, err
	}
	op := e.newOperation(port, nil, port.inbound(header), nil)
	defer e.recycle(op)
	op.call, op.fromAnyone = call, true
	if p := e.longestKept(keyOf(op.header)); p != nil {
		op.peer = p
		e.takeEarly(op)
	} else {
		e.fromAnyone.push(op)
		for _, p := range e.known {
			e.grant(p, keyOf(op.header))
		}
		port.failIfDeserted()
	}
	if e.wait(ctx, op); op.err != nil {
		return Receipt{}, op.err
	}
	from, _ := port.group.member(op.peer.id)
	return Receipt{from, op.data, op.serial}, nil
}

// longestKept returns the sender of the oldest message of a key, or nil.
func (e *Endpoint) longestKept(k key) (sender *peer) {
	var oldest uint64
	for _, p := range e.known {
		if queue := p.early[k]; len(queue) > 0 && (sender == nil || queue[0].arrival < oldest) {
			sender, oldest = p, queue[0].arrival
		}
	}
	return sender
}

// matchAnyone returns the first receive from anyone that takes a message, or nil.
func (e *Endpoint) matchAnyone(p *peer, header fabric.Header) *operation {
	for {
		op := e.fromAnyone.find(keyOf(header))
		if op == nil {
			return nil
		}
		op.unlist()
		if op.peer = p; op.header.Check == header.Check {
			return op
		}
		e.finish(op, fabric.ErrOtherCheck)
	}
}

var errDeserted = errors.New("all other locales have gone")

// failIfDeserted ends the receives from anyone if no sender is left. It also ends
// them once for each member that has died, as that may be the one they wait for.
func (port *Port) failIfDeserted() {
	e := port.e
	if e.fromAnyone.first == nil {
		return
	}
	cause := errDeserted
	if len(port.deaths) > 0 {
		cause = port.deaths[0]
	} else if !port.isDeserted() {
		return
	}
	reported := false
	e.fromAnyone.each(func(op *operation) {
		if op.port == port {
			reported = true
			e.finish(op, cause)
		}
	})
	if reported && len(port.deaths) > 0 {
		port.deaths = port.deaths[1:]
	}
}

func (port *Port) isDeserted() bool {
	for member := range port.group.size {
		id := port.group.id(member)
		if p := port.e.peers[id].Load(); id != port.e.id && (p == nil || port.absence(p) == nil) {
			return false
		}
	}
	return port.group.size > 1
}
