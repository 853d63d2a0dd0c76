package dist

import (
	"context"
	"slices"

	"github.com/golaunch/golaunch/runtime/dist/internal/lattice"
	"github.com/golaunch/golaunch/runtime/dist/internal/strided"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// A halo is updated one axis at a time. Each step also carries the halo that the
// steps before it have filled, so edges and corners need no messages of their own.
// The last axis goes first: its elements are the slowest to copy, and the first
// step's faces are the smallest.

// UpdateHalo copies into this locale's halo, edges and corners too, what those
// elements' owners held when they called it. It is a collective, but waits only
// for neighbours, so it is no barrier.
func (b *Box[T]) UpdateHalo(ctx context.Context) error {
	return b.session.Collective(ctx, signatureOf("Box.UpdateHalo", b.number), b.updateHalo)
}

// updateHalo may keep buffers in the box, as collectives take turns.
func (b *Box[T]) updateHalo(r *comm.Round) error {
	if err := b.use(); err != nil {
		return err
	}
	defer b.leave()
	if b.halo == nil {
		for axis := range slices.Backward(b.shape.Size) {
			b.halo = append(b.halo, b.planStep(axis))
		}
	}
	for i := range b.halo {
		if err := b.halo[i].run(r, b.own); err != nil {
			return err
		}
	}
	return nil
}

// haloStep is the work along one axis.
type haloStep[T any] struct {
	wraps           []strided.Move // from the block into its own halo
	packs, unpacks  []packing[T]
	sends, receives []comm.Parcel
	inFlight        []comm.Parcel // Exchange may change the receives that it is given
}

// packing is a copy between the block and a message.
type packing[T any] struct {
	move    strided.Move
	message []T
}

func (s *haloStep[T]) run(r *comm.Round, own []T) error {
	for _, move := range s.wraps {
		strided.Copy(move, own, own)
	}
	if len(s.sends) == 0 {
		return nil
	}
	for _, p := range s.packs {
		strided.Copy(p.move, p.message, own)
	}
	s.inFlight = append(s.inFlight[:0], s.receives...)
	if err := r.Exchange(s.sends, s.inFlight); err != nil {
		return err
	}
	for _, p := range s.unpacks {
		strided.Copy(p.move, own, p.message)
	}
	return nil
}

// slab is a region of the own block or its halo.
type slab struct {
	place   strided.Place
	lengths []int
	count   int
}

// slabAt returns the slab of a step that has some indices along its axis.
func (b *Box[T]) slabAt(axis, first, length int) slab {
	lo, hi := slices.Clone(b.block.lo), slices.Clone(b.block.hi)
	for done := axis + 1; done < len(lo); done++ {
		lo[done], hi[done] = lo[done]-b.shape.Halo, hi[done]+b.shape.Halo
		if size := b.shape.Size[done]; !b.shape.Periodic[done] || size == 0 {
			lo[done], hi[done] = max(lo[done], 0), min(hi[done], size)
		}
	}
	lo[axis], hi[axis] = first, first+length
	s := slab{place: b.block.place(lo), lengths: hi}
	for i := range lo {
		s.lengths[i] -= lo[i]
	}
	_, s.count = strided.Packed(s.lengths)
	return s
}

// haloSpans says where the halo of one part of an axis comes from. That may be
// several parts on each side, as a halo can be deeper than a block.
func (b *Box[T]) haloSpans(axis, part int) []lattice.Span {
	lo, hi := b.lattice[axis].Bounds(part)
	halo, isPeriodic := b.shape.Halo, b.shape.Periodic[axis]
	return slices.AppendSeq(slices.Collect(b.lattice.Spans(axis, lo-halo, lo, isPeriodic)), b.lattice.Spans(axis, hi, hi+halo, isPeriodic))
}

func (b *Box[T]) planStep(axis int) (step haloStep[T]) {
	position := b.lattice.Position(b.session.ID)
	own := position[axis]
	if b.slabAt(axis, 0, 1).count == 0 { // as it is for all in this row of blocks
		return step
	}
	incoming := map[int][]slab{}
	for _, span := range b.haloSpans(axis, own) {
		into := b.slabAt(axis, span.Index, span.Length)
		if span.Part == own {
			step.wraps = append(step.wraps, strided.NewMove(into.lengths, into.place, b.slabAt(axis, span.Wrapped, span.Length).place))
		} else {
			incoming[span.Part] = append(incoming[span.Part], into)
		}
	}
	for part := range b.lattice[axis].Owners {
		var outgoing []slab
		for _, span := range b.haloSpans(axis, part) {
			if span.Part == own && part != own {
				outgoing = append(outgoing, b.slabAt(axis, span.Wrapped, span.Length))
			}
		}
		// An empty block sends empty messages, which keep its neighbours from running ahead.
		if position[axis] = part; outgoing != nil || incoming[part] != nil {
			step.link(b.own, b.lattice.Block(position), outgoing, incoming[part])
		}
	}
	return step
}

// link adds the messages to and from a neighbour.
func (s *haloStep[T]) link(own []T, peer int, outgoing, incoming []slab) {
	for _, slabs := range groupSlabs[T](outgoing) {
		message, packs := newMessage(own, slabs, func(of slab, inMessage strided.Place) strided.Move {
			return strided.NewMove(of.lengths, inMessage, of.place)
		})
		s.sends, s.packs = append(s.sends, comm.Parcel{Peer: peer, Data: codec.Bytes(message)}), append(s.packs, packs...)
	}
	for _, slabs := range groupSlabs[T](incoming) {
		message, unpacks := newMessage(own, slabs, func(of slab, inMessage strided.Place) strided.Move {
			return strided.NewMove(of.lengths, of.place, inMessage)
		})
		s.receives, s.unpacks = append(s.receives, comm.Parcel{Peer: peer, Data: codec.Bytes(message)}), append(s.unpacks, unpacks...)
	}
}

// ownMessageBytes is where a second message costs less than copying a slab into the first.
const ownMessageBytes = 64 << 10

// groupSlabs returns the slabs of each message. It gives the same at both ends.
func groupSlabs[T any](slabs []slab) [][]slab {
	if slices.ContainsFunc(slabs, func(s slab) bool { return s.count*codec.For[T]().Width() >= ownMessageBytes }) {
		return slices.Collect(slices.Chunk(slabs, 1))
	}
	return [][]slab{slabs}
}

// newMessage returns the memory of a message, and the copies that it takes. One
// slab that lies in one piece is its own message.
func newMessage[T any](own []T, slabs []slab, move func(of slab, inMessage strided.Place) strided.Move) ([]T, []packing[T]) {
	packings, count := make([]packing[T], len(slabs)), 0
	for i, s := range slabs {
		strides, _ := strided.Packed(s.lengths)
		packings[i].move = move(s, strided.Place{Start: count, Strides: strides})
		count += s.count
	}
	if len(slabs) == 1 && packings[0].move.IsOnePiece() {
		return own[slabs[0].place.Start:][:count], nil
	}
	message := make([]T, count)
	for i := range packings {
		packings[i].message = message
	}
	return message, packings
}
