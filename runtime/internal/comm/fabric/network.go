package fabric

import "encoding/binary"

// Header travels with each frame.
type Header struct {
	Size  int // of the whole message
	Tag   int
	Check uint32
	Kind  uint32
}

// Continued is the Kind of every frame of a message but its first. Its Tag is
// its offset in the message.
const Continued = 0

// Secret is known only to the job's locales. A network drops what lacks it.
type Secret [16]byte

// Equal takes the same time wherever two secrets differ.
func (s Secret) Equal(other Secret) bool {
	word := binary.NativeEndian.Uint64
	return (word(s[:8])^word(other[:8]))|(word(s[8:])^word(other[8:])) == 0
}

// Member is a locale's place in its job.
type Member struct {
	ID     int
	Secret Secret
}

// Interest is what a locale that has stopped polling wants to be woken for.
type Interest uint32

// The kinds of interest, each of which includes the one before.
const (
	Polling Interest = iota
	UrgentFrames
	AllFrames
)

// Receiver takes what a network has for this locale. It must not call the
// network back, except for Connect.
type Receiver interface {
	// Frame lends the payload until it returns.
	Frame(from int, header Header, payload []byte)
	// Fill stands for a Continued frame of n bytes, which read copies into their
	// place. If read returns false, there was no such frame after all.
	Fill(from, n int, read func(into []byte) bool)
	// Lost follows the last frame of a peer that can no longer be reached.
	Lost(peer int, cause error)
	// Wake asks for a call of Check. It alone needs no lock.
	Wake()
}

// Network reaches some of the job's locales. It moves frames, in order, and never
// blocks. Its caller holds one lock around every method, and so also around every
// call to the Receiver.
type Network interface {
	// Address is what the others pass to Connect.
	Address() []byte
	// Start comes before all the methods below, except Close.
	Start(self Member, receiver Receiver)
	// Connect is called once for a peer. A failure is reported through Lost.
	Connect(peer int, address []byte) Link
	// Poll delivers some frames, and reports whether it got anything done.
	Poll() bool
	// Check attends to new and lost peers, which is too slow for Poll.
	Check()
	// Arm makes Descriptor readable when there is more to do. It returns false
	// if the caller must go on polling. Either way, poll once more afterwards.
	Arm(Interest) bool
	// Descriptor is NoDescriptor for a network that calls Receiver.Wake instead.
	Descriptor() int
	Close()
}

// NoDescriptor stands for the descriptor of a network that has none.
const NoDescriptor = -1

// Link leads to one peer.
type Link interface {
	// Write sends a frame with the first n bytes of payload, if it can yet. It may
	// lend the rest of a Continued frame to the peer, until later Writes have
	// returned all of it or Recall is called. A caller that is patient never
	// recalls, so a link whose loans cannot be ended lends only then.
	Write(header Header, payload []byte, isPatient bool) (n int, ok bool)
	// Recall ends a loan at once, and returns the bytes that the peer has taken
	// since the last Write.
	Recall() (n int)
	// Flushed reports whether the frames so far need no more polling to arrive.
	Flushed() bool
	// Notify follows some writes, and wakes the peer if it is interested.
	Notify(urgent bool)
	// Poll is Network.Poll for a caller that waits for this peer.
	Poll() bool
}

// Swapper is a Link on which a Write and a Poll are quicker together.
type Swapper interface {
	// Swap does both, for a whole message of at most LongestSwap bytes. It reports
	// whether it could write, and if so whether the link is flushed.
	Swap(header Header, payload []byte) (ok, isFlushed bool)
}

// LongestSwap bounds the payload of a Swap.
const LongestSwap = 1 << 10
