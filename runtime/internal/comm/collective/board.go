package collective

import (
	"context"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// In a team on one node, locales meet at a board in shared memory: each posts one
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

// seat is one locale's part of the board.
type seat struct {
	// notices take turns, as another locale may still be reading the last.
	notices [2]notice
	// sleepers has a bit for each locale that needs a nudge from this one.
	sleepers atomic.Uint64
	_        [120]byte
}

type board struct {
	id      int
	segment fabric.Segment
	seats   []seat
	meeting uint32
	present int // all locales below this have posted

	isFullNow func() bool // made once, as that allocates
}

// openBoard is the start of a team's first collective, whichever that is. Without
// the memory for a board, the team meets by messages.
func (r *Round) openBoard() error {
	t := r.team
	t.wantsBoard = false
	setUp := Round{ctx: r.ctx, team: t, signature: r.signature, number: r.number}
	size := t.Locales * int(unsafe.Sizeof(seat{}))
	var segment fabric.Segment
	err := setUp.ShareSegment(size, 0, size, func(mapped fabric.Segment) { segment = mapped })
	if err == nil {
		t.board = &board{id: t.ID, segment: segment, seats: unsafe.Slice((*seat)(unsafe.Pointer(&segment.Memory()[0])), t.Locales)}
		t.board.isFullNow = t.board.isFull
		return nil
	}
	if segment != nil {
		segment.Close()
	}
	if t.refusal() == nil {
		return nil
	}
	return err
}

// closeBoard waits for the turn, since a collective may still be reading it.
func (t *Team) closeBoard() {
	_ = t.turn.take(context.Background()) // which never ends
	defer t.turn.give()
	if t.board != nil {
		t.board.segment.Close()
		t.board = nil
	}
}

func (b *board) notice(id int) *notice { return &b.seats[id].notices[b.meeting%2] }

func (b *board) isFull() bool {
	// Reading on past an absent locale lets the processor fetch all lines at once.
	present := len(b.seats)
	for id := len(b.seats) - 1; id >= b.present; id-- {
		if b.notice(id).meeting.Load() != b.meeting {
			present = id
		}
	}
	b.present = present
	return present == len(b.seats)
}

// swapNotices posts a text, and sets the team's bundles to all locales' texts,
// which last until the next swap. It returns false if any was too long.
func (r *Round) swapNotices(text []byte) (fit bool, err error) {
	t, b := r.team, r.team.board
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
		t.nudge()
	}
	for looks := 0; !b.isFull(); looks++ {
		if looks == looksAtOnce || t.route.Crowded {
			if err := r.awaitBoard(); err != nil {
				return false, err
			}
		}
	}
	if b.id == 0 {
		t.nudge()
	}

	t.bundles = t.bundles[:0]
	for id := range b.seats {
		n := b.notice(id)
		if n.length > noticeBytes {
			return false, nil
		}
		t.bundles = append(t.bundles, n.text[:n.length])
	}
	return true, nil
}

// nudge wakes the locales that sleep until this one has got this far.
func (t *Team) nudge() {
	sleepers := &t.board.seats[t.ID].sleepers
	if sleepers.Load() == 0 {
		return
	}
	for set := sleepers.Swap(0); set != 0; set &= set - 1 {
		t.port.Tell(bits.TrailingZeros64(set), fabric.Header{Kind: kindNudge}, nil)
	}
}

func (r *Round) awaitBoard() (err error) {
	t, b := r.team, r.team.board
	t.port.Spin(r.ctx, b.isFullNow)
	for !b.isFull() {
		if err != nil {
			return err
		}
		waker := 0
		if b.id == 0 {
			waker = b.present
		}
		// The bit is set as a hook would, so the nudge cannot come before the sleep.
		err = t.port.Sleep(r.ctx, r.signature.Name, waker, r.number, func() bool {
			b.seats[waker].sleepers.Or(1 << b.id)
			return b.isFull() || b.id == 0 && b.present != waker
		})
	}
	return nil
}

// meetAtBoard returns the verdict, and leaves to messages what is too long.
func (r *Round) meetAtBoard(decide Decide) ([]byte, error) {
	t := r.team
	if fit, err := r.swapNotices(t.entry); err != nil {
		return nil, err
	} else if !fit {
		return r.meetByMessages(decide)
	}
	var verdict []byte
	switch objection, isShared := r.review(t.bundles); {
	case objection != nil:
		return objection, nil
	case isShared:
		return r.decide(decide), nil
	case t.ID == 0:
		verdict = r.decide(decide)
	}
	switch fit, err := r.swapNotices(verdict); {
	case err != nil:
		return nil, err
	case fit:
		return t.bundles[0], nil
	case t.ID == 0:
		return r.spread(verdict, t.place.children)
	}
	return r.hear(nil)
}
