// Package transfer sends device buffers between locales, on top of messages.
//
// Between GPUs of one node, the sender copies the data into a parcel, a buffer
// on its own GPU, and sends only an offer. The receiver maps the parcel and
// copies from it, so a send need not wait for its receive. A large message is
// announced first: if its receiver is already waiting, the sender lends its own
// buffer, which saves a copy. All else goes through pinned host memory, as one
// message.
package transfer

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// Lane is a space of tags.
type Lane int

// The lanes that a Link must keep apart.
const (
	// Data has the program's tags.
	Data Lane = iota
	// Replies has notices on tag 0, and on each other tag what follows the
	// announcement, or the refused offer, of that number.
	Replies
)

// Link carries messages by the rules of runtime.Send and runtime.Recv.
type Link interface {
	Send(ctx context.Context, lane Lane, to, tag int, data []byte) error
	// Recv leaves a message that is longer than into, and returns its size.
	Recv(ctx context.Context, lane Lane, from, tag int, into []byte) (size int, err error)
	// Neighbours lists the other locales of this node.
	Neighbours(ctx context.Context) ([]int, error)
}

// The last byte of a message says what comes before it.
const (
	holdsData         = 'd'
	holdsOffer        = 'o'
	holdsAnnouncement = 'a' // an offer with only a number and a size
	holdsAnswered     = 'r' // either of those once answered; never sent, only kept
	holdsWithdrawal   = 'w' // the announced message was not sent after all
	holdsFailure      = 'f' // in place of a refused offer's data
)

// offer says where a message's data waits.
type offer struct {
	Number, Parcel, ParcelBytes, Offset, Bytes int64
	Lent                                       bool
	Handle                                     backend.MemoryHandle
}

// notice is a receiver's word to a sender.
type notice struct {
	Kind    noticeKind
	Subject int64
}

type noticeKind uint8

const (
	taken    noticeKind = iota // the offer's data was copied
	awaited                    // the announced message can be taken at once
	refused                    // the offer's parcel cannot be mapped: send the data
	unmapped                   // the parcel may be freed
	leaving                    // no offer will be taken any more
)

func encode[T offer | notice](value T) []byte {
	message, _ := binary.Append(nil, binary.LittleEndian, value) // both have a fixed size
	return message
}

// Endpoint is one locale's end of all transfers. It is safe for concurrent use.
type Endpoint struct {
	link       Link
	background context.Context // ends with Close
	stop       context.CancelFunc
	pinned     pinnedShelf

	mu       sync.Mutex
	outboxes map[int]*outbox
	inboxes  map[int]*inbox
}

// New returns an endpoint, which holds nothing until it is used.
func New(link Link) *Endpoint {
	e := &Endpoint{link: link, outboxes: map[int]*outbox{}, inboxes: map[int]*inbox{}}
	e.background, e.stop = context.WithCancel(context.Background())
	return e
}

func (e *Endpoint) notify(ctx context.Context, to int, kind noticeKind, subject int64) error {
	return e.link.Send(ctx, Replies, to, 0, encode(notice{kind, subject}))
}

// Close waits until each offer has been taken or its receiver is leaving too,
// since the data would end with this process.
func (e *Endpoint) Close() {
	defer e.pinned.clear()
	defer e.stop()
	e.mu.Lock()
	outboxes, inboxes := e.outboxes, e.inboxes
	e.outboxes, e.inboxes = map[int]*outbox{}, map[int]*inbox{}
	e.mu.Unlock()
	for _, in := range inboxes {
		in.unmapAll()
	}
	// Locales that each hold an offer for the next would wait in a circle.
	announce := sync.OnceFunc(func() {
		neighbours, _ := e.link.Neighbours(e.background) // it has answered before, or there were no offer
		for _, id := range neighbours {
			go e.notify(e.background, id, leaving, 0) //nolint:errcheck // one that has gone waits for nothing
		}
	})
	for _, out := range outboxes {
		for pending, changed := out.backlog(); pending > 0; pending, changed = out.backlog() {
			announce()
			<-changed
		}
	}
}

// prepare checks a call's stream and buffer, and waits for the stream's work.
// What follows is a single copy, which need not be open to cancellation.
func prepare(ctx context.Context, s device.Stream, b device.Buffer) (device.Device, error) {
	owned, ok := s.(backend.Owned)
	if !ok {
		return nil, fmt.Errorf("it needs a stream of one of the runtime's devices, not a %T", s)
	}
	if b == nil {
		return nil, backend.Foreign("buffer")
	}
	if err := s.Copy(b.Slice(0, 0), b.Slice(0, 0)); err != nil {
		return nil, err
	}
	return owned.Device(), s.Sync(ctx)
}

// copyNow copies all of src to the start of dst.
func copyNow(s device.Stream, dst, src device.Buffer) error {
	if err := s.Copy(dst.Slice(0, src.Len()), src); err != nil {
		return err
	}
	return s.Sync(context.Background())
}
