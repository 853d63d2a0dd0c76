package dist

import (
	"context"
	"slices"

	"github.com/golaunch/golaunch/runtime/dist/internal/lattice"
	"github.com/golaunch/golaunch/runtime/dist/internal/strided"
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
		trays := b.starts[b.session.ID] + b.block.length
		for axis := range slices.Backward(b.shape.Size) {
			b.halo = append(b.halo, b.planStep(axis, trays))
			trays += b.trayRoom(b.block, axis)
		}
	}
	for i := range b.halo {
		if err := b.halo[i].run(r, b.own, b.shared); err != nil {
			return err
		}
	}
	return nil
}

// haloStep is the work along one axis.
type haloStep[T any] struct {
	wraps           []strided.Move // from the block into its own halo
	packs, unpacks  []packing[T]
	handovers       []*handover
	sends, receives []comm.Parcel
	inFlight        []comm.Parcel // Exchange may change the receives that it is given
}

// packing is a copy between the block and a message.
type packing[T any] struct {
	move    strided.Move
	message []T
}

func (s *haloStep[T]) run(r *comm.Round, own, shared []T) error {
	for _, move := range s.wraps {
		strided.Copy(move, own, own)
	}
	if len(s.sends) == 0 {
		return nil
	}
	for _, p := range s.packs {
		strided.Copy(p.move, p.message, own)
	}
	for _, h := range s.handovers {
		putOnTray(h, own, shared)
	}
	s.inFlight = append(s.inFlight[:0], s.receives...)
	if err := r.Exchange(s.sends, s.inFlight); err != nil {
		return err
	}
	for _, p := range s.unpacks {
		strided.Copy(p.move, own, p.message)
	}
	for _, h := range s.handovers {
		takeFromTray(h, own, shared)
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

// planStep may use the trayRoom that begins at a place in the node's segment.
func (b *Box[T]) planStep(axis, trays int) (step haloStep[T]) {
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
		position[axis] = part
		switch peer := b.lattice.Block(position); {
		case outgoing == nil && incoming[part] == nil:
		case b.session.IsNear(peer) && b.trayRoom(b.block, axis) > 0:
			trays = step.handOver(peer, trays, outgoing, incoming[part])
		default:
			step.link(b.own, peer, outgoing, incoming[part])
		}
	}
	return step
}
