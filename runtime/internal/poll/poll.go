// Package poll paces a loop that waits for a GPU, which can only be asked.
package poll

import (
	"context"
	"runtime"
	"time"
)

// The longer a wait has lasted, the less a little more delay matters.
const (
	spinFor  = 30 * time.Microsecond // a yield wakes other threads, which costs more than a short kernel
	yieldFor = 200 * time.Microsecond
	napFor   = 50 * time.Millisecond  // Go's timers round up to a millisecond, so they come last
	napShare = 50                     // a nap adds at most a fiftieth to the wait
	maxNap   = 100 * time.Microsecond // nothing can cut a nap short
	tick     = time.Millisecond
)

// Backoff remembers how long a wait has lasted. The zero value starts one.
type Backoff struct{ start time.Time }

// Pause lets a little time pass. Either channel cuts a long pause short.
func (b *Backoff) Pause(wake, done <-chan struct{}) {
	if b.start.IsZero() {
		b.start = time.Now()
	}
	switch waited := time.Since(b.start); {
	case waited < spinFor:
	case waited < yieldFor:
		runtime.Gosched()
	case waited < napFor:
		runtime.Gosched()
		nap(min(waited/napShare, maxNap))
	default:
		select {
		case <-wake:
		case <-done:
		case <-time.After(tick):
		}
	}
}

// Until asks until the answer is true or an error, or ctx ends.
func Until(ctx context.Context, ask func() (bool, error)) error {
	var backoff Backoff
	for {
		if done, err := ask(); done || err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		backoff.Pause(nil, ctx.Done())
	}
}
