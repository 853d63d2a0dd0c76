package conformance

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/streampool"
)

func (r *rig) get(p *streampool.Pool) streampool.Lease {
	lease, err := p.Get(r.Context())
	r.ok(err)
	return lease
}

func (r *rig) hasStats(p *streampool.Pool, want streampool.Stats) {
	r.Helper()
	if got := p.Stats(); got != want {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestABusyStreamIsNotLentUntilItFinishes(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		g, p := r.gate(), r.pool(0)
		first := r.get(p)
		busy := first.Stream()
		r.ok(g.hold(busy))
		first.Release()

		second := r.get(p)
		if second.Stream() == busy || !r.idle(second.Stream()) {
			r.Fatal("the pool lent a busy stream")
		}
		r.ok(r.launch("empty")(second.Stream()))
		r.ok(second.Stream().Sync(r.Context()))
		r.hasStats(p, streampool.Stats{Busy: 1, Leased: 1, Created: 2})

		g.open()
		r.ok(busy.Sync(r.Context()))
		third := r.get(p)
		if third.Stream() != busy {
			r.Fatal("the pool did not sweep its busy list")
		}
		second.Release()
		third.Release()
		r.hasStats(p, streampool.Stats{Ready: 2, Created: 2, Reused: 1})
	})
}

func TestASecondReleaseLeavesTheNextLeaseAlone(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		p := r.pool(0)
		stale := r.get(p)
		stale.Release()
		current := r.get(p)
		defer current.Release()
		stale.Release()
		streampool.Lease{}.Release()
		r.hasStats(p, streampool.Stats{Leased: 1, Created: 1, Reused: 1})
		if stale.Stream() != nil || current.Stream() == nil {
			r.Fatal("the wrong lease has the stream")
		}
	})
}

func TestACapMakesGetWait(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		g, p := r.gate(), r.pool(1)
		lease := r.get(p)
		_, err := p.Get(briefly(r))
		r.is(err, context.DeadlineExceeded)
		waiter := make(chan error)
		go func() {
			lease, err := p.Get(r.Context())
			lease.Release()
			waiter <- err
		}()
		r.ok(g.hold(lease.Stream()))
		lease.Release()
		_, err = p.Get(briefly(r))
		r.is(err, context.DeadlineExceeded)
		_, err = p.TryGet()
		r.is(err, streampool.ErrExhausted)
		g.open()
		r.ok(<-waiter)
		r.hasStats(p, streampool.Stats{Ready: 1, Created: 1, Reused: 1})
	})
}

func TestPurgeAndClose(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, g, p := r.host(8), r.host(8), r.gate(), r.pool(3)
		ready, busy, leased := r.get(p), r.get(p), r.get(p)
		ready.Release()
		r.ok(p.Purge())
		r.ok(g.hold(busy.Stream()))
		r.ok(r.push(cell, zero, 7)(busy.Stream()))
		busy.Release()
		r.ok(p.Purge())
		r.hasStats(p, streampool.Stats{Busy: 1, Leased: 1, Created: 3})
		g.open()
		r.ok(p.Close())
		r.holdsDigits(cell, 7)
		_, err := p.Get(r.Context())
		r.is(err, device.ErrClosed)
		late := leased.Stream()
		leased.Release()
		r.is(r.launch("empty")(late), device.ErrClosed)
	})
}

func TestContendedLeasesAreExclusiveAndIdle(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		p := r.pool(3)
		var holders sync.Map
		var faults atomic.Int32
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				for range 200 {
					lease, err := p.Get(r.Context())
					if err != nil {
						r.Error(err)
						return
					}
					s := lease.Stream()
					_, taken := holders.LoadOrStore(s, true)
					if idle, _ := s.Idle(); taken || !idle || r.launch("empty")(s) != nil {
						faults.Add(1)
					}
					holders.Delete(s)
					lease.Release()
				}
			})
		}
		all.Wait()
		if stats := p.Stats(); faults.Load() > 0 || stats.Created > 3 || stats.Created+stats.Reused != 1600 {
			r.Fatalf("%d faults, %+v", faults.Load(), stats)
		}
	})
}

func TestGetAndReleaseAllocateNothing(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		p := r.pool(0)
		if n := testing.AllocsPerRun(1000, func() { r.get(p).Release() }); n != 0 {
			r.Fatalf("%v allocations", n)
		}
	})
}
