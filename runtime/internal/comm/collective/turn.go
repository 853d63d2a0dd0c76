package collective

import (
	"context"
	"sync/atomic"
)

// turn is a lock whose wait ends with a context. While nobody waits, it is much
// quicker than a channel.
type turn struct {
	isTaken atomic.Bool
	waiters atomic.Int32
	freed   chan struct{}
}

func newTurn() turn { return turn{freed: make(chan struct{}, 1)} }

func (t *turn) tryTake() bool { return t.isTaken.CompareAndSwap(false, true) }

func (t *turn) take(ctx context.Context) error {
	t.waiters.Add(1)
	defer t.waiters.Add(-1)
	for !t.tryTake() {
		select {
		case <-t.freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *turn) give() {
	if t.isTaken.Store(false); t.waiters.Load() > 0 {
		select {
		case t.freed <- struct{}{}:
		default:
		}
	}
}
