package streampool

import (
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/device"
)

type entry struct {
	pool   *Pool
	stream device.Stream
	turn   atomic.Uint64 // counts releases, which tells a stale Lease from the current one
}

// Lease is the loan of one stream. Its copies stand for the same loan.
type Lease struct {
	entry *entry
	turn  uint64
}

// Stream returns the stream, or nil after Release. Do not close it.
func (l Lease) Stream() device.Stream {
	if l.entry == nil || l.entry.turn.Load() != l.turn {
		return nil
	}
	return l.entry.stream
}

// Release gives the stream back without waiting for its work. A second call
// does nothing, even when the stream has been lent again.
func (l Lease) Release() {
	e := l.entry
	if e == nil || !e.turn.CompareAndSwap(l.turn, l.turn+1) {
		return
	}
	idle, err := e.stream.Idle()
	if !e.pool.accept(e, idle, err) {
		_ = e.stream.Close() // the pool is closed, so nobody is left to tell
	}
}

func (p *Pool) accept(e *entry, idle bool, failure error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Leased--
	switch {
	case p.closed:
		return false
	case idle:
		p.shelve(e, failure)
	default:
		p.busy = append(p.busy, e)
	}
	p.signal()
	return true
}
