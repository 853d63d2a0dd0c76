package mailbox

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// inbox is the part of a Box that does not depend on its items' type.
type inbox struct {
	self     int
	spares   spares
	port     fabric.Port
	handle   func(from int, batch []byte)
	flush    func()
	isAsleep func() bool

	unhandled []atomic.Int32 // the batches sent to each locale
	sent      atomic.Uint64
	failed    atomic.Pointer[error]
	// epoch counts the settlements. What a quicker locale posts after one must not
	// be handled here before it has ended here too.
	epoch atomic.Int64

	// The hook takes this lock, so its holder must not call the port.
	mu          sync.Mutex
	due, later  []batch
	isHandling  bool // one goroutine has the turn, which guards the fields below
	handlerLeft sync.Cond
	isSettling  bool
	hasHelper   bool

	handled    uint64
	uncredited []int // by sender
}

type batch struct {
	from int
	data []byte
}

func (b *inbox) failure() error {
	if cause := b.failed.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (b *inbox) fail(cause error) {
	b.failed.CompareAndSwap(nil, &cause)
	b.flush()
}

func (b *inbox) take(c fabric.Control, from int, header fabric.Header, data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case header.Kind == kindCredit:
		b.unhandled[from].Add(-int32(header.Tag))
	case header.Kind == kindStarved:
		b.callHelper()
	case int64(header.Tag) > b.epoch.Load():
		b.later = append(b.later, batch{from, data})
	default:
		if b.due = append(b.due, batch{from, data}); b.isSettling && !b.isHandling {
			b.callHelper()
		}
	}
	c.Rouse()
}

// awaitWindow returns when a locale can take another batch, and handles what
// arrives meanwhile. A handler never waits, since two could wait for each other.
func (b *inbox) awaitWindow(ctx context.Context, to int) error {
	hasRoom := func() bool { return b.unhandled[to].Load() < window }
	hasNews := func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return hasRoom() || len(b.due) > 0 && !b.isHandling
	}
	for {
		if err := cmp.Or(b.failure(), b.port.Absence(to), ctx.Err()); err != nil || hasRoom() || IsInHandler() {
			return err
		}
		if b.port.Spin(ctx, hasNews); !hasNews() {
			b.port.Tell(to, fabric.Header{Kind: kindStarved}, nil)
			if err := b.port.Sleep(ctx, "Mailbox.Post", to, 0, hasNews); err != nil {
				return err
			}
		}
		b.handleUnlessBusy(ctx)
	}
}

// handleUnlessBusy handles the batches that are due, unless another goroutine does.
func (b *inbox) handleUnlessBusy(ctx context.Context) {
	b.mu.Lock()
	isFree := !b.isHandling && len(b.due) > 0
	b.isHandling = b.isHandling || isFree
	if b.mu.Unlock(); isFree {
		b.handleInTurn(func() bool { return ctx.Err() == nil })
	}
}

// handleInTurn handles batches until none is due or it may not go on, and then
// gives up the turn, which its caller has taken. It returns the counts of that time.
func (b *inbox) handleInTurn(mayGoOn func() bool) (counts Counts) {
	hasTurn := true
	defer func() {
		if hasTurn { // the handler has ended its goroutine
			b.mu.Lock()
			b.endTurn()
			b.mu.Unlock()
		}
	}()
	for isFlushed := false; hasTurn; {
		goesOn := mayGoOn()
		b.mu.Lock()
		switch {
		case goesOn && len(b.due) > 0:
			next := b.due[0]
			b.due[0], b.due, isFlushed = batch{}, b.due[1:], false
			b.mu.Unlock()
			b.handleBatch(next)
		case b.isSettling && !isFlushed:
			b.mu.Unlock()
			b.flush()
			b.port.Poll()
			isFlushed = true
		default:
			counts, hasTurn = Counts{Sent: b.sent.Load(), Handled: b.handled}, false
			b.endTurn()
			b.mu.Unlock()
		}
	}
	return counts
}

func (b *inbox) endTurn() {
	b.isHandling = false
	b.handlerLeft.Broadcast()
	if len(b.due) > 0 {
		b.callHelper() // a sender may have been relying on this turn
	}
}

func (b *inbox) handleBatch(next batch) {
	defer func() {
		b.spares.put(next.data)
		b.handled++
		if b.uncredited[next.from]++; b.uncredited[next.from] == window/2 {
			b.uncredited[next.from] = 0
			b.port.Tell(next.from, fabric.Header{Kind: kindCredit, Tag: window / 2}, nil)
		}
	}()
	if b.failure() == nil {
		b.runHandler(next)
	}
}

// helperNap is how often the helper looks whether the program has come to a wait.
const helperNap = time.Millisecond

// callHelper has a goroutine handle the batches that are here, but only while the
// program waits for other locales. The caller holds the lock.
func (b *inbox) callHelper() {
	if !b.hasHelper {
		b.hasHelper = true
		go b.help()
	}
}

func (b *inbox) help() {
	mayHandle := func() bool {
		b.mu.Lock()
		isSettling := b.isSettling
		b.mu.Unlock()
		return isSettling || b.failure() != nil || b.isAsleep()
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.hasHelper = false; len(b.due) > 0 || len(b.later) > 0 && b.failure() == nil {
			b.callHelper()
		}
	}()
	if err := b.port.Absence(b.self); err != nil {
		b.fail(err) // its locale has closed, so the batches are dropped
	}
	isAllowed := mayHandle()
	b.mu.Lock()
	isFree := isAllowed && !b.isHandling && len(b.due) > 0
	b.isHandling = b.isHandling || isFree
	isIdle := len(b.due) == 0 && len(b.later) == 0
	if b.mu.Unlock(); isFree {
		b.handleInTurn(mayHandle)
	} else if !isIdle {
		time.Sleep(helperNap)
	}
}
