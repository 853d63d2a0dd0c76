package shm

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

const (
	cacheLine = 64
	// apart keeps words off each other's lines, which processors fetch in pairs.
	apart = 2 * cacheLine

	cellCount   = 256
	inlineBytes = 32 // what is left of a cache line
	bulkBytes   = 256 << 10
	// maxFrame is a fraction of the bulk area, so that both sides copy at once.
	maxFrame = 32 << 10
)

// cell describes one frame in one cache line, with its payload if that is short.
type cell struct {
	stamp  uint32 // the frame's number, from 1; written last
	length uint32
	header fabric.Header
	inline [inlineBytes]byte
}

// ring is the shared memory that carries frames one way between two locales.
type ring struct {
	interest atomic.Uint32 // the reader's fabric.Interest
	_        [apart - 4]byte
	read     atomic.Uint64 // the reader's position
	wantRoom atomic.Bool   // the writer sleeps until that moves
	_        [apart - 12]byte
	cells    [cellCount]cell
	bulk     [bulkBytes]byte
}

const ringBytes = int(unsafe.Sizeof(ring{}))

// position counts cells and bulk bytes. Both wrap round.
type position struct{ cells, bulk uint32 }

func (p position) packed() uint64 { return uint64(p.cells)<<32 | uint64(p.bulk) }

func unpack(word uint64) position { return position{cells: uint32(word >> 32), bulk: uint32(word)} }

// after returns the position that follows a frame.
func (p position) after(length int) position {
	if p.cells++; length > inlineBytes {
		p.bulk += uint32(length+cacheLine-1) &^ (cacheLine - 1)
	}
	return p
}

func (r *ring) payload(at position, length int) []byte {
	if length <= inlineBytes {
		return r.cells[at.cells%cellCount].inline[:length]
	}
	return r.bulk[at.bulk%bulkBytes:][:length]
}

// writer is the sending end of a ring.
type writer struct {
	*ring
	at   position
	seen position // the reader's, when last looked at
	full bool     // it waits for the reader
}

func (w *writer) write(header fabric.Header, payload []byte) (n int, ok bool) {
	n = min(len(payload), maxFrame, bulkBytes-int(w.at.bulk%bulkBytes))
	c := w.reserve(n)
	if c == nil {
		return 0, false
	}
	copy(w.payload(w.at, n), payload)
	c.length, c.header = uint32(n), header
	w.commit(c, n)
	return n, true
}

// reserve returns the next cell, if there is room for it and its payload.
func (w *writer) reserve(length int) *cell {
	next := w.at.after(length)
	if w.full = !w.fits(next); w.full {
		w.seen = unpack(w.read.Load())
		if w.full = !w.fits(next); w.full {
			return nil
		}
	}
	return &w.cells[w.at.cells%cellCount]
}

func (w *writer) commit(c *cell, length int) {
	w.at = w.at.after(length)
	publish(&c.stamp, w.at.cells)
}

func (w *writer) fits(next position) bool {
	return next.cells-w.seen.cells <= cellCount && next.bulk-w.seen.bulk <= bulkBytes
}

// storesAreOrdered lets a writer fill several rings before it waits, once, for
// their cache lines.
const storesAreOrdered = runtime.GOARCH == "amd64"

// publish is not inlined, so that the compiler keeps it after the other stores.
//
//go:noinline
func publish(stamp *uint32, value uint32) {
	if storesAreOrdered {
		*stamp = value
	} else {
		atomic.StoreUint32(stamp, value)
	}
}

// mustWake reports whether the reader sleeps, once for each time that it does.
func (w *writer) mustWake(urgent bool) bool {
	// A reader states its interest and then looks for frames. Without a fence
	// here, each side could miss the other's store.
	var fence uint32
	atomic.AddUint32(&fence, 1)
	interest := w.interest.Load()
	wanted := fabric.Interest(interest) == fabric.AllFrames || urgent && fabric.Interest(interest) == fabric.UrgentFrames
	return wanted && w.interest.Swap(uint32(fabric.Polling)) != uint32(fabric.Polling)
}

// reader is the receiving end of a ring.
type reader struct {
	*ring
	at position
}

// next returns the oldest frame's cell, or nil.
func (r *reader) next() *cell {
	if c := &r.cells[r.at.cells%cellCount]; atomic.LoadUint32(&c.stamp) == r.at.cells+1 {
		return c
	}
	return nil
}

// release gives the oldest frame's room back, and reports whether the writer
// sleeps for it.
func (r *reader) release(length int) (mustWake bool) {
	r.at = r.at.after(length)
	r.read.Store(r.at.packed())
	return r.wantRoom.Load() && r.wantRoom.Swap(false)
}
