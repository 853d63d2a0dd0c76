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
	if e.closed != nil {
		return e.closed
	}
	if number >= e.brokenFrom {
		return e.brokenCause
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

// abandon fails the collectives from a number on, here and, by way of the tree,
// on every other locale. Earlier ones may still be finishing there.
func (e *endpoint) abandon(from int, cause error) {
	if from >= e.brokenFrom || e.closed != nil {
		return
	}
	e.brokenFrom, e.brokenCause = from, cause
	for _, p := range e.known {
		fail := func(op *operation) {
			if op != nil && op.header.Kind == kindCollective && op.header.Tag >= from {
				e.cancel(op, cause)
			}
		}
		p.posted.each(fail)
		fail(p.arriving.into)
	}
	for _, id := range e.neighbours {
		e.tell(e.peer(id), fabric.Header{Kind: kindAbandon, Tag: from}, []byte(cause.Error()))
	}
}

// exchangeOnTree gives locale 0 every entry, and all locales its verdict on them.
func (r *Round) exchangeOnTree(entry []byte, judge func(bundles [][]byte) []byte) (verdict []byte, err error) {
	s := r.session
	if len(s.fromChildren) != len(s.tree.children) {
		s.fromChildren, s.toChildren = make([]Parcel, len(s.tree.children)), make([]Parcel, len(s.tree.children))
	}
	for i, child := range s.tree.children {
		s.fromChildren[i] = Parcel{Peer: child, Data: reusable(s.fromChildren[i].Data)}
	}
	if len(s.fromChildren) > 0 {
		if err := s.endpoint.exchange(r.ctx, r.number, nil, s.fromChildren, false); err != nil {
			return nil, err
		}
	}
	if s.tree.parent < 0 {
		s.bundles = append(s.bundles[:0], entry)
		for _, parcel := range s.fromChildren {
			s.bundles = append(s.bundles, parcel.Data)
		}
		verdict = judge(s.bundles)
	} else {
		for _, parcel := range s.fromChildren {
			entry = append(entry, parcel.Data...)
		}
		up, down := [1]Parcel{{Peer: s.tree.parent, Data: entry}}, [1]Parcel{{Peer: s.tree.parent, Data: reusable(s.verdict)}}
		if err := s.endpoint.exchange(r.ctx, r.number, up[:], down[:], false); err != nil {
			return nil, err
		}
		s.entry, verdict = entry, down[0].Data
	}
	if s.verdict = verdict; len(s.toChildren) == 0 {
		return verdict, nil
	}
	for i, child := range s.tree.children {
		s.toChildren[i] = Parcel{Peer: child, Data: verdict}
	}
	// A child that has left since it contributed does not spoil the result.
	return verdict, s.endpoint.exchange(r.ctx, r.number, s.toChildren, nil, true)
}

// reusable returns all of a buffer, for a receive.
func reusable(buffer []byte) []byte { return buffer[:cap(buffer)] }
