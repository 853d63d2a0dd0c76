package comm

import (
	"context"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
)

// In a job on one node, locales meet at a board in shared memory: each posts one
// notice and reads all the others, which is several times quicker than messages.
const (
	// mostAtBoard is the number of bits in a word.
	mostAtBoard = 64
	noticeBytes = 120
	// looksAtOnce is how often the board is read before the networks get a turn.
	looksAtOnce = 1000
)

// notice fills a pair of cache lines, and a short one only the first.
type notice struct {
	meeting atomic.Uint32 // written last
	length  uint32        // above noticeBytes, the text is missing
	text    [noticeBytes]byte
}

// place is one locale's part of the board.
type place struct {
	// notices take turns, as another locale may still be reading the last.
	notices [2]notice
	// sleepers has a bit for each locale that needs a nudge from this one.
	sleepers atomic.Uint64
	_        [120]byte
}

type board struct {
	id      int
	segment *shm.Segment
	places  []place
	meeting uint32
	present int // all locales below this have posted
}

// openBoard is the start of a job's first collective, whichever that is. Without
// the memory for a board, the job meets on the tree.
func (r *Round) openBoard() error {
	s := r.session
	s.wantsBoard = false
	setUp := Round{ctx: r.ctx, session: s, number: r.number}
	size := s.Locales * int(unsafe.Sizeof(place{}))
	var segment *shm.Segment
	err := setUp.ShareSegment(size, 0, size, func(mapped *shm.Segment) { segment = mapped })
	if err == nil {
		s.board = &board{id: s.ID, segment: segment, places: unsafe.Slice((*place)(unsafe.Pointer(&segment.Bytes[0])), s.Locales)}
		return nil
	}
	if segment != nil {
		segment.Close()
	}
	if s.abandoned.Load() == nil && !s.isClosed() {
		return nil
	}
	return err
}

// closeBoard waits for the turn, since a collective may still be reading it.
func (s *Session) closeBoard() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.board != nil {
		s.board.segment.Close()
		s.board = nil
	}
}

func (b *board) notice(id int) *notice { return &b.places[id].notices[b.meeting%2] }

func (b *board) isFull() bool {
	// Reading on past an absent locale lets the processor fetch all lines at once.
	present := len(b.places)
	for id := len(b.places) - 1; id >= b.present; id-- {
		if b.notice(id).meeting.Load() != b.meeting {
			present = id
		}
	}
	b.present = present
	return present == len(b.places)
}

// swapNotices posts a text, and sets the session's bundles to all locales' texts,
// which last until the next swap. It returns false if any was too long.
func (r *Round) swapNotices(text []byte) (fit bool, err error) {
	s, b := r.session, r.session.board
	b.meeting++
	b.present = 0
	own := b.notice(b.id)
	if own.length = uint32(min(len(text), noticeBytes+1)); len(text) <= noticeBytes {
		copy(own.text[:], text)
	}
	own.meeting.Store(b.meeting)

	// Locale 0 sleeps until the absent come, and the others until it has seen them
	// all. So only the tree's links are needed, and it notices who has gone.
	if b.id != 0 {
		s.endpoint.nudge(b)
	}
	for looks := 0; !b.isFull(); looks++ {
		if looks == looksAtOnce || s.Crowded {
			if err := s.endpoint.awaitBoard(r.ctx, b, r.number); err != nil {
				return false, err
			}
		}
	}
	if b.id == 0 {
		s.endpoint.nudge(b)
	}

	s.bundles = s.bundles[:0]
	for id := range b.places {
		n := b.notice(id)
		if n.length > noticeBytes {
			return false, nil
		}
		s.bundles = append(s.bundles, n.text[:n.length])
	}
	return true, nil
}

// nudge wakes the locales that sleep until this one has got this far.
func (e *endpoint) nudge(b *board) {
	sleepers := &b.places[b.id].sleepers
	if sleepers.Load() == 0 {
		return
	}
	e.mu.Lock()
	defer e.unlock()
	for set := sleepers.Swap(0); set != 0 && e.closed == nil; set &= set - 1 {
		e.tell(e.peer(bits.TrailingZeros64(set)), fabric.Header{Kind: kindNudge}, nil)
	}
}

func (e *endpoint) awaitBoard(ctx context.Context, b *board, number int) (err error) {
	e.mu.Lock()
	defer e.unlock()
	e.pollers.Add(1)
	for idle := (idleness{}); !b.isFull() && ctx.Err() == nil; e.mu.Lock() {
		e.checkIfDue()
		if e.poll(); !e.pause(&idle) {
			break
		}
	}
	e.pollers.Add(-1)
	for !b.isFull() {
		if err != nil {
			return err
		}
		err = e.sleepAtBoard(ctx, b, number)
	}
	return nil
}

func (e *endpoint) sleepAtBoard(ctx context.Context, b *board, number int) error {
	if err := e.refuseCollective(number); err != nil {
		return err
	}
	waker := 0
	if b.id == 0 {
		waker = b.present
	}
	op := e.post(e.peer(waker), fabric.Header{Kind: kindNudge, Tag: number}, nil, true)
	defer e.recycle(op)
	b.places[waker].sleepers.Or(1 << b.id)
	if !op.done && !b.isFull() && (b.id != 0 || b.present == waker) {
		e.sleep(ctx, op)
	}
	if !op.done {
		e.cancel(op, ctx.Err())
	}
	return op.err
}
