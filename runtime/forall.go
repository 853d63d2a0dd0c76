package runtime

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/comm/mailbox"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
)

// piecesPerCore evens out pieces that take different times, and lets a loop end early.
const piecesPerCore = 8

// Forall runs body over pieces of [lo, hi) on this locale's cores, and returns when
// none runs any more. No piece starts after an error, a panic or the end of ctx,
// and the first of those is the result. It is not a collective.
func (l *Locale) Forall(ctx context.Context, lo, hi int, body func(lo, hi int) error) error {
	if hi <= lo {
		return nil
	}
	cores := match.Cores()
	if mailbox.IsInHandler() {
		cores = 1 // a Post on another goroutine could wait for this very handler
	}
	length := uint(hi) - uint(lo)
	loop := loop{ctx: ctx, body: body, lo: lo, length: length, pieces: min(length, uint(cores*piecesPerCore))}
	loop.runOn(int(min(uint(cores), loop.pieces)))
	if err := loop.failure.Load(); err != nil {
		return fmt.Errorf("Forall on locale %d: %w", l.ID, *err)
	}
	return nil
}

// loop is one Forall. Its counts are unsigned, since hi-lo may not fit an int.
type loop struct {
	ctx            context.Context
	body           func(lo, hi int) error
	lo             int
	length, pieces uint

	taken   atomic.Uint64
	failure atomic.Pointer[error]
}

func (l *loop) runOn(cores int) {
	var others sync.WaitGroup
	defer others.Wait()
	for range cores - 1 {
		others.Go(l.work)
	}
	l.work()
}

func (l *loop) work() {
	err := backend.ErrGoexit
	defer func() {
		if problem := recover(); problem != nil {
			err = backend.Panicked(problem)
		}
		if err != nil {
			l.failure.CompareAndSwap(nil, new(err))
		}
	}()
	err = l.takePieces()
}

func (l *loop) takePieces() error {
	for l.failure.Load() == nil {
		piece := uint(l.taken.Add(1) - 1)
		if piece >= l.pieces {
			break
		}
		if err := l.ctx.Err(); err != nil {
			return err
		}
		if err := l.body(l.start(piece), l.start(piece+1)); err != nil {
			return err
		}
	}
	return nil
}

func (l *loop) start(piece uint) int {
	return l.lo + int(piece*(l.length/l.pieces)+min(piece, l.length%l.pieces))
}
