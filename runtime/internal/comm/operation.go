package comm

import "github.com/golaunch/golaunch/runtime/internal/comm/fabric"

// Space keeps the tags of one user of messages apart from the others'.
type Space uint32

// The spaces of tags.
const (
	UserSpace Space = firstSpace + iota
	DeviceSpace
	DeviceReplySpace
	mainSpace
)

// The kinds of frame. Each Space is one too.
const (
	kindCollective = fabric.Continued + 1 + iota // Tag is the collective's number
	kindNudge                                    // look at the board again; a receive has the collective's number as Tag
	kindAbandon                                  // collectives fail from number Tag on; the payload says why
	kindCall                                     // Tag is the call's number, Check its types
	kindCancel                                   // Tag is the call's number
	kindReply                                    // Tag is the call's number, Check is replyFailed or 0
	kindCredit                                   // Tag is how many bytes were received
	kindOffer                                    // a sender waits for credit; Tag is its tag, Check its space
	kindGrant                                    // its Recv waits too, so it may go ahead
	kindWithdraw                                 // it no longer waits
	kindBye
	firstSpace
)

// isUrgent reports whether a peer must see a frame even if it is not receiving.
func isUrgent(kind uint32) bool {
	const urgent = 1<<kindAbandon | 1<<kindCall | 1<<kindCancel | 1<<kindOffer | 1<<kindBye
	return urgent>>kind&1 != 0
}

func (op *operation) isCollective() bool {
	return op.header.Kind == kindCollective || op.header.Kind == kindNudge
}

// key is what a message and a receive must share.
type key struct {
	kind uint32
	tag  int
}

func keyOf(header fabric.Header) key { return key{header.Kind, header.Tag} }

// operation is one send or receive in progress. The endpoint's lock guards it.
type operation struct {
	peer   *peer
	header fabric.Header
	// data is what a send has yet to write. For a receive it is the buffer, and
	// in the end the message.
	data []byte

	anySize bool   // a receive that takes any message, in a new buffer if need be
	started bool   // a send whose first frame is out
	unowned bool   // a send that nobody waits for
	frames  int    // written or received so far
	serial  uint64 // numbers the message among those between two locales

	done   bool
	err    error
	parked chan struct{} // set while its goroutine sleeps

	list           *operations
	previous, next *operation
}

// operations is a list that allocates nothing.
type operations struct{ first, last *operation }

func (l *operations) push(op *operation) { l.insertAfter(l.last, op) }

// insertAfter puts op first if previous is nil.
func (l *operations) insertAfter(previous, op *operation) {
	op.list, op.previous = l, previous
	if previous == nil {
		op.next, l.first = l.first, op
	} else {
		op.next, previous.next = previous.next, op
	}
	if op.next == nil {
		l.last = op
	} else {
		op.next.previous = op
	}
}

func (l *operations) find(k key) *operation {
	op := l.first
	for op != nil && keyOf(op.header) != k {
		op = op.next
	}
	return op
}

// each lets visit take its operation off the list.
func (l *operations) each(visit func(*operation)) {
	for op := l.first; op != nil; {
		next := op.next
		visit(op)
		op = next
	}
}

// unlist takes op off its list, if it is on one.
func (op *operation) unlist() {
	l := op.list
	if l == nil {
		return
	}
	if op.previous == nil {
		l.first = op.next
	} else {
		op.previous.next = op.next
	}
	if op.next == nil {
		l.last = op.previous
	} else {
		op.next.previous = op.previous
	}
	op.list, op.previous, op.next = nil, nil, nil
}

func (e *endpoint) newOperation(p *peer, header fabric.Header, data []byte) *operation {
	op := e.spare
	if op == nil {
		op = new(operation)
	} else {
		e.spare, op.next = op.next, nil
	}
	op.peer, op.header, op.data = p, header, data
	return op
}

func (e *endpoint) recycle(op *operation) {
	*op = operation{next: e.spare}
	e.spare = op
}

func (e *endpoint) finish(op *operation, err error) {
	op.unlist()
	op.done, op.err = true, err
	if op.unowned {
		e.recycle(op)
	} else if op.parked != nil {
		close(op.parked)
		e.readied = true
	}
}
