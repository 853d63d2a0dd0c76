package match

import "github.com/golaunch/golaunch/runtime/internal/comm/fabric"

// A frame's Kind is its receiver's channel, above the kind that the port's user gave.
const (
	kindBits    = 8
	kindMask    = 1<<kindBits - 1
	channelMask = 1<<(32-kindBits) - 1
)

// Channel 0 is for the endpoints' own frames.
const (
	kindCredit   = 1                 // Tag is how many bytes were received
	kindOffer    = 2 | fabric.Urgent // a sender waits for credit; Tag is its tag, Check its kind
	kindGrant    = 3                 // its Recv waits too, so it may go ahead
	kindWithdraw = 4                 // it no longer waits
	kindWatch    = 5 | fabric.Urgent // say when channel Tag closes; Check is the asker's channel
	kindOpen     = 6                 // it has not closed yet
	kindClosed   = 7 | fabric.Urgent // the sender has left the receiver's channel Tag
	kindBye      = 8 | fabric.Urgent
)

// key is what a message and a receive must share.
type key struct {
	kind uint32
	tag  int
}

func keyOf(header fabric.Header) key { return key{header.Kind, header.Tag} }

// operation is one send, receive or sleep in progress. The endpoint's lock guards it.
type operation struct {
	port   *Port // nil for one of the endpoint's own
	peer   *peer // nil if it does not depend on one
	header fabric.Header
	// data is what a send has yet to write. For a receive it is the buffer, and
	// in the end the message.
	data  []byte
	whole []byte // the data of a Tell, as it was given
	call  string // its name in an inspection

	isSend     bool
	fromAnyone bool   // a receive that takes a message of any size, as it is
	anySize    bool   // a receive that takes any message, in a new buffer if need be
	isPatient  bool   // a send that is never cancelled
	started    bool   // a send whose first frame is out
	unowned    bool   // a send that nobody waits for
	frames     int    // written or received so far
	serial     uint64 // numbers the message among those between two locales

	done bool
	err  error
	bed  *bed // set while its goroutine sleeps

	list    *operations
	links   [2]link
	sibling *operation // the next of the same Exchange
}

func (e *Endpoint) newOperation(port *Port, p *peer, header fabric.Header, data []byte) *operation {
	op := e.spare
	if op == nil {
		op = new(operation)
	} else {
		e.spare, op.sibling = op.sibling, nil
	}
	op.port, op.peer, op.header, op.data = port, p, header, data
	return op
}

func (e *Endpoint) recycle(op *operation) {
	*op = operation{sibling: e.spare}
	e.spare = op
}

func (e *Endpoint) finish(op *operation, err error) {
	op.unlist()
	op.done, op.err = true, err
	if op.unowned {
		if op.whole != nil && op.port.hooks.Release != nil {
			op.port.hooks.Release(op.whole)
		}
		e.recycle(op)
	} else if op.bed != nil {
		close(op.bed.alarm)
		e.readied = true
	}
}

// cancel ends an operation that is not done, except for a patient send that has begun.
func (e *Endpoint) cancel(op *operation, cause error) {
	switch p := op.peer; {
	case p == nil:
	case op.list == &p.queue:
		e.cancelSend(op, cause)
		return
	case op.list == &p.starved:
		e.withdraw(op)
	case op == p.arriving.into:
		e.stopFilling(op)
	}
	e.finish(op, cause)
}
