package match

import (
	"context"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Tell implements fabric.Port.
func (port *Port) Tell(to int, header fabric.Header, data []byte) (isKept bool) {
	e := port.e
	e.mu.Lock()
	defer e.unlock()
	if port.closure() != nil {
		return false
	}
	p := port.peer(to)
	e.tell(p, port.outbound(to, header, len(data)), data)
	e.flush()
	return p.queue.first != nil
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
	question := port.startSend(ctx, to, request, data)
	answer.call, question.call = call, call
	defer e.recycle(answer)
	defer e.recycle(question)
	if err := e.settle(ctx, answer, e.settle(ctx, question, nil)); err != nil {
		return fabric.Answer{WasAsked: question.err == nil}, err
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
	var sending, receiving *operation
	end := &sending
	for _, parcel := range sends {
		op := port.startSend(ctx, parcel.Peer, header, parcel.Data)
		op.call, *end, end = call, op, &op.sibling
	}
	e.flush()
	end = &receiving
	for _, parcel := range receives {
		op := e.post(port, port.peer(parcel.Peer), port.inbound(header), parcel.Data, true)
		op.call, *end, end = call, op, &op.sibling
	}
	for i := range receives {
		op := receiving
		if err = e.settle(ctx, op, err); err == nil && op.header.Check != header.Check {
			err = fabric.ErrOtherCheck
		} else if err == nil {
			receives[i].Data = op.data
		}
		receiving = op.sibling
		e.recycle(op)
	}
	for range sends {
		op := sending
		if sendErr := e.settle(ctx, op, err); port.absence(op.peer) == nil {
			err = sendErr
		}
		sending = op.sibling
		e.recycle(op)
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
