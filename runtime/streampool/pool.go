// Package streampool lends streams, so that work need not pay for creating one
// or wait behind someone else's.
//
// A stream may be given back with work still queued. It then sits on a busy
// list, and is lent again only once that work has ended.
package streampool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/poll"
)

// ErrExhausted is TryGet's answer when all MaxStreams streams are in use.
var ErrExhausted = errors.New("every stream of the pool is leased or busy")

// Options configures a Pool. The zero value is the default.
type Options struct {
	// MaxStreams caps the streams that exist at once, if it is positive. On a
	// GPU, streams beyond device.Info.Queues can wait behind each other's work.
	MaxStreams int
}

// Stats is a snapshot of a Pool.
type Stats struct {
	// Ready, Busy and Leased count the streams that exist. A busy stream counts
	// as busy until Get or Purge notices that its work has ended.
	Ready, Busy, Leased int
	// Created and Reused count the leases given so far, by where the stream
	// came from.
	Created, Reused int
	// Failed counts streams that were dropped because their work failed after,
	// or unnoticed before, their release.
	Failed int
}

// Pool holds the streams of one device. It is safe for concurrent use.
type Pool struct {
	device device.Device
	limit  int

	mu      sync.Mutex
	ready   []*entry
	busy    []*entry
	stats   Stats // but for Ready and Busy
	failure error // the first that no holder of a lease saw
	closed  bool
	changed chan struct{} // closed when a waiting Get should look again
}

// New returns an empty pool.
func New(d device.Device, options Options) *Pool {
	return &Pool{device: d, limit: options.MaxStreams}
}

// Device returns the device whose streams the pool lends.
func (p *Pool) Device() device.Device { return p.device }

// Get lends an idle stream: a ready one, else a busy one that has finished,
// else a new one. At the cap it waits for one, or until ctx ends.
func (p *Pool) Get(ctx context.Context) (Lease, error) {
	var backoff poll.Backoff
	for ctx.Err() == nil {
		lease, err := p.TryGet()
		if !errors.Is(err, ErrExhausted) {
			return lease, err
		}
		changed, mustPoll := p.watch()
		if mustPoll {
			backoff.Pause(changed, ctx.Done())
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return Lease{}, ctx.Err()
}

// TryGet is Get without the wait: at the cap it returns ErrExhausted.
func (p *Pool) TryGet() (Lease, error) {
	e, err := p.reserve()
	if err != nil {
		return Lease{}, err
	}
	if e == nil {
		// Outside the lock, since the first stream opens the device.
		stream, err := p.device.NewStream()
		p.mu.Lock()
		defer p.mu.Unlock()
		if err != nil {
			p.stats.Leased--
			p.signal()
			return Lease{}, err
		}
		p.stats.Created++
		e = &entry{pool: p, stream: stream}
	}
	return Lease{e, e.turn.Load()}, nil
}

// reserve takes an idle stream, or with nil the right to create one.
func (p *Pool) reserve() (*entry, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, backend.Closed("stream pool")
	}
	if len(p.ready) == 0 {
		p.sweep()
	}
	var e *entry
	if last := len(p.ready) - 1; last >= 0 {
		e, p.ready = p.ready[last], p.ready[:last]
		p.stats.Reused++
	} else if p.full() {
		return nil, ErrExhausted
	}
	p.stats.Leased++
	return e, nil
}

func (p *Pool) full() bool {
	return p.limit > 0 && p.stats.Leased+len(p.busy) >= p.limit
}

// sweep moves the streams that have finished off the busy list.
func (p *Pool) sweep() {
	p.busy = slices.DeleteFunc(p.busy, func(e *entry) bool {
		idle, err := e.stream.Idle()
		if idle {
			p.shelve(e, err)
		}
		return idle
	})
}

// shelve makes an idle stream ready, unless its work failed.
func (p *Pool) shelve(e *entry, failure error) {
	if failure == nil {
		p.ready = append(p.ready, e)
		return
	}
	_ = e.stream.Close() // it can only repeat the failure
	p.stats.Failed++
	p.failure = cmp.Or(p.failure, failure)
}

// watch tells a waiting Get what to wait for. No release announces the end of a
// busy stream's work, so those need polling.
func (p *Pool) watch() (changed <-chan struct{}, mustPoll bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	return p.changed, len(p.busy) > 0 || !p.full() || p.closed
}

func (p *Pool) signal() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// Stats returns the pool's counts.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Ready, stats.Busy = len(p.ready), len(p.busy)
	return stats
}

// Purge destroys the streams that are idle and not leased. It does not wait.
func (p *Pool) Purge() error {
	p.mu.Lock()
	p.sweep()
	idle := p.ready
	p.ready = nil
	p.mu.Unlock()
	return destroy(idle)
}

// Close waits for the busy streams and destroys them and the ready ones. A
// stream that is still leased is destroyed on its release. Close returns the
// first failure of work that was left on a released stream.
func (p *Pool) Close() error {
	p.mu.Lock()
	held, failure := slices.Concat(p.ready, p.busy), p.failure
	p.ready, p.busy, p.failure, p.closed = nil, nil, nil, true
	p.signal()
	p.mu.Unlock()
	if err := cmp.Or(failure, destroy(held)); err != nil {
		return fmt.Errorf("work on a released stream: %w", err)
	}
	return nil
}

func destroy(entries []*entry) (first error) {
	for _, e := range entries {
		first = cmp.Or(first, e.stream.Close())
	}
	return first
}
