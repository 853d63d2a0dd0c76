package comm

import (
	"context"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Parcel is a message of a collective.
type Parcel struct {
	Peer int
	// Data is what to send. For a receive it is the buffer, and is replaced by the
	// message, which is elsewhere only if it did not fit.
	Data []byte

	op *operation
}

// exchange moves the parcels of one collective, all at once. They need no
// credit, since no locale gets more than one collective ahead of another.
func (e *endpoint) exchange(ctx context.Context, number int, sends, receives []Parcel, skipGone bool) (err error) {
	e.mu.Lock()
	defer e.unlock()
	if err := e.refuseCollective(number); err != nil {
		return err
	}
	header := fabric.Header{Kind: kindCollective, Tag: number}
	for i, parcel := range sends {
		sends[i].op = e.startSend(e.peer(parcel.Peer), header, parcel.Data)
	}
	e.flush()
	for i, parcel := range receives {
		receives[i].op = e.post(e.peer(parcel.Peer), header, parcel.Data, true)
	}
	for i, parcel := range receives {
		if err = e.settle(ctx, parcel.op, err); err == nil {
			receives[i].Data = parcel.op.data
		}
		e.recycle(parcel.op)
	}
	for _, parcel := range sends {
		if sendErr := e.settle(ctx, parcel.op, err); !skipGone || parcel.op.peer.absence() == nil {
			err = sendErr
		}
		e.recycle(parcel.op)
	}
	return err
}

func (e *endpoint) refuseCollective(number int) error {
	if e.closed == nil && number >= e.brokenFrom {
		return e.brokenCause
	}
	return e.closed
}

// settle waits for an operation, or cancels it after an earlier one's failure.
func (e *endpoint) settle(ctx context.Context, op *operation, earlier error) error {
	if earlier != nil {
		if !op.done {
			e.cancel(op, earlier)
		}
		return earlier
	}
	e.wait(ctx, op)
	return op.err
}
