package match

import (
	"context"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Tell implements fabric.Port.
func (port *Port) Tell(to int, header fabric.Header, data []byte) {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if port.closure() != nil {
		return
	}
	p := port.peer(to)
	header = port.outbound(to, header, len(data))
	hasBegun, rest := port.sendAtOnce(p, header, data)
	if !hasBegun {
		rest = e.tell(p, header, data)
	}
	if rest != nil {
		rest.port, rest.unowned, rest.whole = port, true, data
	} else if port.hooks.Release != nil {
		port.hooks.Release(data)
	}
}

// Ask implements fabric.Port.
func (port *Port) Ask(ctx context.Context, call string, to int, request fabric.Header, data []byte, answerKind uint32, buffer []byte) (fabric.Answer, error) {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if err := port.admit(request.Tag); err != nil {
		return fabric.Answer{}, err
	}
	answer := e.post(port, port.peer(to), port.inbound(fabric.Header{Kind: answerKind, Tag: request.Tag}), buffer, true)
	answer.call = call
	defer e.recycle(answer)
	var unsent error
	if question := port.startSend(ctx, call, to, request, data); question != nil {
		unsent = e.settle(ctx, question, nil)
		e.recycle(question)
	}
	if err := e.settle(ctx, answer, unsent); err != nil {
		return fabric.Answer{WasAsked: unsent == nil}, err
	}
	return fabric.Answer{WasAsked: true, Check: answer.header.Check, Data: answer.data}, nil
}

// Exchange implements fabric.Port.
func (port *Port) Exchange(ctx context.Context, call string, header fabric.Header, sends, receives []fabric.Parcel) (err error) {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if err := port.admit(header.Tag); err != nil {
		return err
	}
	if len(sends) == 1 && len(receives) == 1 && port.canSwap(sends[0]) {
		return port.swap(ctx, call, header, sends[0], &receives[0])
	}
	var sending, receiving *operation
	end := &sending
	for _, parcel := range sends {
		if op := port.startSend(ctx, call, parcel.Peer, header, parcel.Data); op != nil {
			*end, end = op, &op.sibling
		}
	}
	if sending != nil {
		e.flush()
	}
	end = &receiving
	for _, parcel := range receives {
		op := e.post(port, port.peer(parcel.Peer), port.inbound(header), parcel.Data, true)
		op.call, *end, end = call, op, &op.sibling
	}
	for i := range receives {
		op := receiving
		if err == nil {
			e.wait(ctx, op)
			err = op.err
		} else {
			_ = e.settle(ctx, op, err)
		}
		if err == nil && op.header.Check != header.Check {
			err = fabric.ErrOtherCheck
		} else if err == nil {
			receives[i].Data = op.data
		}
		receiving = op.sibling
		e.recycle(op)
	}
	for sending != nil {
		op := sending
		if sendErr := e.settle(ctx, op, err); port.absence(op.peer) == nil {
			err = sendErr
		}
		sending = op.sibling
		e.recycle(op)
	}
	return err
}

func (port *Port) canSwap(send fabric.Parcel) bool {
	p := port.peer(send.Peer)
	return p.swapper != nil && p.queue.first == nil && len(send.Data) <= fabric.LongestSwap && p.gone.Load() == nil
}

// swap is an Exchange of two short messages with other nodes, which is each step of
// a small collective.
func (port *Port) swap(ctx context.Context, call string, header fabric.Header, send fabric.Parcel, receive *fabric.Parcel) error {
	e, p := port.e, port.peer(send.Peer)
	receiving := e.post(port, port.peer(receive.Peer), port.inbound(header), receive.Data, true)
	receiving.call = call
	outbound := port.outbound(send.Peer, header, len(send.Data))
	var sending *operation
	switch ok, isFlushed := p.swapper.Swap(outbound, send.Data); {
	case !ok:
		sending = port.queueSend(ctx, p, outbound, send.Data)
	case !isFlushed:
		sending = port.queueRest(p, outbound, nil)
		fallthrough
	default:
		e.noteSent(p, outbound)
	}
	if !receiving.done {
		e.wait(ctx, receiving)
	}
	err := receiving.err
	if err == nil && receiving.header.Check != header.Check {
		err = fabric.ErrOtherCheck
	} else if err == nil {
		receive.Data = receiving.data
	}
	if e.recycle(receiving); sending != nil {
		sending.call = call
		if sendErr := e.settle(ctx, sending, err); port.absence(p) == nil {
			err = sendErr
		}
		e.recycle(sending)
	}
	return err
}

// settle waits for an operation, or cancels it after an earlier one's failure.
func (e *Endpoint) settle(ctx context.Context, op *operation, earlier error) error {
	if earlier != nil && !op.done {
		e.cancel(op, earlier)
	}
	if e.wait(ctx, op); earlier != nil {
		return earlier
	}
	return op.err
}
