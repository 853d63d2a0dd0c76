// Package mailbox gathers small items into batches, and has a function handle them
// on the locale that they are for.
//
// The function runs on the goroutines that call Post and Settle, so a program with
// one goroutine needs no lock. It gets a goroutine of its own only during Settle,
// or while a sender is held up and this locale sleeps in some other wait.
package mailbox

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// The kinds of message. None is urgent, as a locale that computes handles nothing.
const (
	kindBatch   = 1 | fabric.Hooked // Tag is the sender's epoch
	kindCredit  = 2 | fabric.Hooked // Tag is how many batches were handled
	kindStarved = 3 | fabric.Hooked // the sender waits for that
)

const (
	// A batch's size is a share of bufferBytes, within these bounds. Within a node
	// it stays in the cache, and between nodes it saves system calls.
	bufferBytes        = 2 << 20
	smallestBatch      = 1 << 10
	largestBatchInNode = 32 << 10
	largestBatch       = 256 << 10
	// window is how many batches a locale may have to keep for one sender.
	window = 8
)

// Box is one locale's part of a mailbox of items without pointers.
type Box[T any] struct {
	inbox
	lanes     []lane[T] // by target
	batchSize int       // in items
	width     int       // of an item
}

// lane collects the items for one target.
type lane[T any] struct {
	mu    laneLock
	items []T      // has no room if the box cannot be used
	_     [32]byte // fills its cache line
}

// Init sets up a box for a team. IsAsleep reports whether the locale sleeps in any
// wait for others. The caller opens a port with the hooks, and gives it to Connect.
func (b *Box[T]) Init(self, locales int, spansNodes bool, handle func(from int, items []T), isAsleep func() bool) fabric.Hooks {
	b.handle = func(from int, batch []byte) { handle(from, codec.Elements[T](batch)) }
	b.isAsleep, b.flush = isAsleep, b.flushLanes
	b.lanes, b.unhandled, b.uncredited = make([]lane[T], locales), make([]atomic.Int32, locales), make([]int, locales)
	largest := largestBatchInNode
	if spansNodes {
		largest = largestBatch
	}
	b.width = codec.For[T]().Width()
	b.batchSize = max(min(max(bufferBytes/locales, smallestBatch), largest)/b.width, 1)
	b.self, b.spares.size = self, b.batchSize*b.width
	b.handlerLeft.L = &b.mu
	return fabric.Hooks{Message: b.take, Room: b.spares.roomFor, Release: b.spares.put}
}

// Connect comes before any other method, and before any message for the box.
func (b *Box[T]) Connect(port fabric.Port) { b.port = port }

// Post queues an item. After an error, it was not queued.
func (b *Box[T]) Post(ctx context.Context, to int, item T) error {
	if uint(to) < uint(len(b.lanes)) {
		l := &b.lanes[to]
		l.mu.Lock()
		if n := len(l.items); n < cap(l.items) {
			l.items = l.items[:n+1]
			l.items[n] = item
			l.mu.Unlock()
			return nil
		}
		l.mu.Unlock()
	}
	if err := b.postInNewBatch(ctx, to, item); err != nil {
		return fmt.Errorf("posting to locale %d: %w", to, err)
	}
	return nil
}

func (b *Box[T]) postInNewBatch(ctx context.Context, to int, item T) error {
	if to < 0 || to >= len(b.lanes) {
		return fmt.Errorf("the mailbox has only the locales from 0 to %d", len(b.lanes)-1)
	}
	if err := b.awaitWindow(ctx, to); err != nil {
		return err
	}
	l := &b.lanes[to]
	l.mu.Lock()
	err := b.failure()
	if err == nil {
		if len(l.items) == cap(l.items) {
			b.send(to)
		}
		if l.items == nil {
			l.items = codec.Elements[T](b.spares.get())[:0:b.batchSize]
		}
		l.items = append(l.items, item)
	}
	l.mu.Unlock()
	b.port.Poll()
	b.handleUnlessBusy(ctx)
	return err
}

// send empties a lane that the caller has locked.
func (b *Box[T]) send(to int) {
	l := &b.lanes[to]
	if len(l.items) == 0 {
		return
	}
	b.sent.Add(1)
	b.unhandled[to].Add(1)
	header, data := fabric.Header{Kind: kindBatch, Tag: int(b.epoch.Load())}, codec.Bytes(l.items[:cap(l.items)])[:len(l.items)*b.width]
	if l.items = nil; to == b.self {
		b.port.Control(func(c fabric.Control) { b.take(c, to, header, data) })
	} else {
		b.port.Tell(to, header, data)
	}
}

// flushLanes sends all that was posted, or drops it if the box cannot be used.
func (b *Box[T]) flushLanes() {
	for to := range b.lanes {
		l := &b.lanes[to]
		l.mu.Lock()
		if b.failure() != nil {
			l.items = nil
		}
		b.send(to)
		l.mu.Unlock()
	}
}

// Close makes Post fail, and closes the port.
func (b *Box[T]) Close(cause error) {
	b.fail(cause)
	b.port.Close(cause)
}
