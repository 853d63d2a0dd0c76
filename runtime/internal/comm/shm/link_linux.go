package shm

import (
	"encoding/binary"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// link is both directions between this locale and a peer. Each is opened by
// its sender, so either may be missing.
type link struct {
	network *Network
	peer    int

	out                 writer
	in                  reader
	outSocket, inSocket int
	segments            []*Segment     // that hold the rings
	passed              map[uint64]int // the descriptors of segments from the peer, by name

	pid       int   // the peer's
	lent      *loan // that the peer has yet to take
	reported  int64 // how much of it Write has returned
	recalled  int   // what else was taken when the link was lost
	isRefused bool  // loans are

	failure error // why the link is, or is about to be, lost
}

func (l *link) dial(address []byte) (err error) {
	if l.outSocket, err = dial(address); err != nil {
		return err
	}
	segment, err := NewSegment(ringBytes)
	if err != nil {
		return err
	}
	defer segment.Seal()
	shared := l.adopt(segment)
	self := l.network.self
	hello := binary.LittleEndian.AppendUint32(append([]byte{packetHello}, self.Secret[:]...), uint32(self.ID))
	if err := sendSegment(l.outSocket, hello, segment); err != nil {
		return err
	}
	l.out.ring = shared
	return l.network.watch(l.outSocket, l)
}

func (l *link) adopt(segment *Segment) *ring {
	l.segments = append(l.segments, segment)
	return (*ring)(unsafe.Pointer(&segment.Bytes[0]))
}

func (l *link) Write(header fabric.Header, payload []byte, _ bool) (int, bool) {
	if l.failure != nil {
		return 0, false
	}
	if header.Kind == fabric.Continued && header.Size > bulkBytes && !l.isRefused {
		return l.lend(header, payload)
	}
	return l.out.write(header, payload)
}

func (l *link) Flushed() bool { return true }

func (l *link) Notify(urgent bool) {
	if l.failure == nil && l.out.mustWake(urgent) {
		wake(l.outSocket)
	}
}

// Poll delivers one frame only, so that the next can go straight to its
// receiver's buffer.
func (l *link) Poll() bool {
	if l.in.ring == nil {
		return false
	}
	c := l.in.next()
	if c == nil {
		return false
	}
	length := 0
	if c.length == isLoan {
		if !l.borrow(c.loan()) {
			return true
		}
	} else {
		length = int(c.length)
		l.network.receiver.Frame(l.peer, c.header, l.in.payload(l.in.at, length))
	}
	if l.in.release(length) {
		wake(l.inSocket)
	}
	return true
}

func (l *link) arm(interest fabric.Interest) {
	if l.in.ring != nil {
		l.in.interest.Store(uint32(interest))
	}
	if l.out.full {
		l.out.wantRoom.Store(true)
	}
}

func (l *link) close() {
	l.recalled = l.Recall()
	for _, segment := range l.segments {
		segment.Close()
	}
	l.segments, l.in, l.out = nil, reader{}, writer{}
	l.network.hangUp(&l.outSocket)
	l.network.hangUp(&l.inSocket)
	for _, fd := range l.passed {
		closeIfOpen(&fd)
	}
	clear(l.passed)
}
