package match

import (
	"context"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// framesAtOnce bounds how long one peer's writes hold the lock.
const framesAtOnce = 8

// outbox holds the messages for a peer. They go out whole, one after another.
type outbox struct {
	queue      operations
	backlogged bool // it is in the endpoint's backlog
	urgent     bool // the peer must be woken for what was just written
	sent       uint64
}

// enqueue does not write, so a network's callback may use it.
func (e *Endpoint) enqueue(op *operation) {
	p := op.peer
	p.queue.push(op)
	if !p.backlogged {
		p.backlogged = true
		e.backlog = append(e.backlog, p)
	}
}

// tell queues a message that nobody waits for, and keeps data. It returns nil if the
// peer takes no more.
func (e *Endpoint) tell(p *peer, header fabric.Header, data []byte) *operation {
	if p.bye != nil || p.gone.Load() != nil {
		return nil
	}
	header.Size = len(data)
	op := e.newOperation(nil, p, header, data)
	op.unowned, op.isPatient = true, true
	e.enqueue(op)
	return op
}

// startSend returns nil if the message has gone already.
func (port *Port) startSend(ctx context.Context, call string, to int, header fabric.Header, data []byte) *operation {
	p := port.peer(to)
	header = port.outbound(to, header, len(data))
	hasBegun, op := port.sendAtOnce(p, header, data)
	if !hasBegun {
		op = port.queueSend(ctx, p, header, data)
	}
	if op != nil {
		op.call = call
	}
	return op
}

// queueSend queues a message, or holds it back if it is out of credit.
func (port *Port) queueSend(ctx context.Context, p *peer, header fabric.Header, data []byte) *operation {
	e := port.e
	op := e.newOperation(port, p, header, data)
	op.isSend, op.isPatient = true, p.isRemote && ctx.Done() == nil
	switch err := port.absence(p); {
	case err != nil:
		e.finish(op, err)
	case header.Kind&fabric.Credited != 0:
		e.sendOnCredit(op)
	default:
		e.enqueue(op)
	}
	return op
}

// longestAtOnce bounds the messages for which the queue costs more than the write.
const longestAtOnce = 1 << 10

// sendAtOnce is the quick way for a short message with nothing in its way. If it
// has begun the message but not finished it, the rest is queued.
func (port *Port) sendAtOnce(p *peer, header fabric.Header, data []byte) (hasBegun bool, rest *operation) {
	e, isCredited := port.e, header.Kind&fabric.Credited != 0
	if len(data) > longestAtOnce || p.queue.first != nil || isCredited && p.pending >= MaxPending || port.left != nil || p.gone.Load() != nil {
		return false, nil
	}
	n, ok := p.link.Write(header, data, false)
	if !ok {
		return false, nil
	}
	if isCredited {
		p.pending += cost(header)
	}
	e.noteSent(p, header)
	if n == len(data) && (!p.isRemote || p.link.Flushed()) {
		p.link.Notify(header.Kind&fabric.Urgent != 0)
		return true, nil
	}
	return true, port.queueRest(p, header, data[n:])
}

// queueRest queues what is left of a message whose first frame is out.
func (port *Port) queueRest(p *peer, header fabric.Header, data []byte) *operation {
	e := port.e
	rest := e.newOperation(port, p, header, data)
	rest.isSend, rest.started, rest.serial = true, true, p.sent
	p.urgent = p.urgent || header.Kind&fabric.Urgent != 0
	e.enqueue(rest)
	return rest
}

// noteSent counts a message whose first frame is out.
func (e *Endpoint) noteSent(p *peer, header fabric.Header) {
	if header.Kind&fabric.Credited != 0 {
		p.sent++
	}
	if header.Kind&fabric.Uncounted == 0 {
		e.traffic.Sent++
	}
}

// flush writes what the links have room for, and reports whether there was any.
func (e *Endpoint) flush() (wrote bool) {
	if len(e.backlog) == 0 {
		return false
	}
	// A write to this locale itself can lengthen the list.
	for i := 0; i < len(e.backlog); i++ {
		wrote = e.write(e.backlog[i]) || wrote
	}
	// Notifying waits for the writes to land, so it is quicker after them all.
	left := e.backlog[:0]
	for _, p := range e.backlog {
		p.backlogged = p.queue.first != nil
		p.link.Notify(p.urgent || p.backlogged)
		p.urgent = false
		if p.backlogged {
			left = append(left, p)
		}
	}
	e.backlog = left
	return wrote
}

func (e *Endpoint) write(p *peer) (wrote bool) {
	for budget := framesAtOnce; budget > 0 && p.queue.first != nil; budget-- {
		op := p.queue.first
		if !op.started || len(op.data) > 0 {
			header := op.header
			if op.started {
				header.Kind, header.Tag = fabric.Continued, header.Size-len(op.data)
			}
			n, ok := p.link.Write(header, op.data, op.isPatient)
			if !ok {
				break
			}
			if !op.started {
				e.noteSent(p, header)
				op.serial = p.sent
			}
			op.started, op.data, wrote = true, op.data[n:], true
			op.frames++
			p.urgent = p.urgent || op.header.Kind&fabric.Urgent != 0
		}
		if len(op.data) == 0 {
			if !p.link.Flushed() {
				break
			}
			e.finish(op, nil)
			wrote = true
		}
	}
	return wrote
}

// cancelSend takes back a message that has not begun. One that has is finished
// from a copy, and succeeds, so that an error always means that nothing was sent.
// If that one is patient, its buffer may be lent for good, so it goes on as it is.
func (e *Endpoint) cancelSend(op *operation, cause error) {
	p := op.peer
	if op.started && op.isPatient {
		return
	}
	if op.started {
		op.data = op.data[p.link.Recall():]
		rest := e.newOperation(nil, p, op.header, slices.Clone(op.data))
		rest.started, rest.unowned, rest.isPatient = true, true, true
		p.queue.insertAfter(op, rest)
		e.finish(op, nil)
		return
	}
	e.finish(op, cause)
	if op.header.Kind&fabric.Credited != 0 {
		e.takeCredit(p, cost(op.header))
	}
}
