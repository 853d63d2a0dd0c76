package dist

import (
	"slices"

	"github.com/golaunch/golaunch/runtime/dist/internal/strided"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// Slabs travel to a neighbour in messages, or within a node on trays.

// packedMoves plans the copies between some slabs and memory that holds them one
// after another, and returns the length of that.
func packedMoves(slabs []slab, isPacking bool) (moves []strided.Move, count int) {
	for _, s := range slabs {
		strides, _ := strided.Packed(s.lengths)
		to, from := s.place, strided.Place{Start: count, Strides: strides}
		if isPacking {
			to, from = from, to
		}
		moves, count = append(moves, strided.NewMove(s.lengths, to, from)), count+s.count
	}
	return moves, count
}

// link adds the messages to and from a neighbour. An empty block sends empty ones,
// which keep its neighbours from running ahead.
func (s *haloStep[T]) link(own []T, peer int, outgoing, incoming []slab) {
	for _, slabs := range groupSlabs[T](outgoing) {
		message, packs := newMessage(own, slabs, true)
		s.sends, s.packs = append(s.sends, comm.Parcel{Peer: peer, Data: codec.Bytes(message)}), append(s.packs, packs...)
	}
	for _, slabs := range groupSlabs[T](incoming) {
		message, unpacks := newMessage(own, slabs, false)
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
func newMessage[T any](own []T, slabs []slab, isPacking bool) (message []T, packings []packing[T]) {
	moves, count := packedMoves(slabs, isPacking)
	if len(moves) == 1 && moves[0].IsOnePiece() {
		return own[slabs[0].place.Start:][:count], nil
	}
	message = make([]T, count)
	for _, move := range moves {
		packings = append(packings, packing[T]{move, message})
	}
	return message, packings
}

// handover is the link to a neighbour on this node. A locale packs its slabs on a
// tray in shared memory, and sends only where that is, which saves two copies.
//
// It uses two trays in turn. The neighbour is done with one by the time that it
// answers the other, so nobody has to say that a tray is free.
type handover struct {
	packs, unpacks []strided.Move
	trays          [2]int // their places in the segment; the first is the one in use
	neighbours     [1]int // the place of the neighbour's
}

// trayRoom is what the trays of an axis may take, behind a block. It is 0 for all of
// a node's blocks or none. A halo that is deeper than a block gets no trays, since
// a block may then have to send much more than it receives.
func (b *Box[T]) trayRoom(of block, axis int) int {
	cut := b.lattice[axis]
	if cut.Owners == 1 || cut.Length/cut.Owners < max(of.halo, 1) || len(b.session.Near()) == 1 {
		return 0
	}
	const sides, turns = 2, 2
	return sides * turns * of.halo * (of.length / (of.hi[axis] - of.lo[axis] + 2*of.halo))
}

// handOver adds a handover whose trays begin at a place, and returns where they end.
func (s *haloStep[T]) handOver(peer, start int, outgoing, incoming []slab) (end int) {
	packs, count := packedMoves(outgoing, true)
	unpacks, _ := packedMoves(incoming, false)
	h := &handover{packs: packs, unpacks: unpacks, trays: [2]int{start, start + count}}
	s.handovers = append(s.handovers, h)
	s.sends = append(s.sends, comm.Parcel{Peer: peer, Data: codec.Bytes(h.trays[:1])})
	s.receives = append(s.receives, comm.Parcel{Peer: peer, Data: codec.Bytes(h.neighbours[:])})
	return start + 2*count
}

func putOnTray[T any](h *handover, own, shared []T) {
	h.trays[0], h.trays[1] = h.trays[1], h.trays[0]
	for _, move := range h.packs {
		strided.Copy(move, shared[h.trays[0]:], own)
	}
}

func takeFromTray[T any](h *handover, own, shared []T) {
	for _, move := range h.unpacks {
		strided.Copy(move, own, shared[h.neighbours[0]:])
	}
}
