// Package timeline writes ranges as Chrome trace events, one on each line.
//
// Events on one row of a trace must nest, and goroutines have no identity to
// name a row after. So an open range has a row to itself. The row also holds
// the buffer, which is why goroutines do not contend.
package timeline

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// atomicWrite is PIPE_BUF. The kernel keeps writes up to this size whole, so
// rows need no lock around the pipe.
const atomicWrite = 4096

// Writer records one process's ranges.
type Writer struct {
	fd, pid int
	origin  time.Time // events follow the monotonic clock from here
	first   *Row
	recent  sync.Pool // the row that each CPU used last
	failure atomic.Pointer[error]
}

// Row is one line of the timeline.
type Row struct {
	writer *Writer
	id     int
	next   atomic.Pointer[Row]
	turn   atomic.Uint64 // odd while a range is open

	mu      sync.Mutex // against Flush
	name    string
	color   uint32
	began   time.Duration
	pending []byte
	_       [128]byte // keeps rows off each other's cache lines
}

// New returns a Writer for a blocking descriptor.
func New(fd, pid int) *Writer {
	w := &Writer{fd: fd, pid: pid, origin: time.Now()}
	w.first = &Row{writer: w}
	return w
}

// Begin opens a range. Pass the turn to the row's End.
func (w *Writer) Begin(name string, color uint32) (row *Row, turn uint64) {
	row, _ = w.recent.Get().(*Row)
	if row == nil || !row.take() {
		for row = w.first; !row.take(); {
			row = row.following()
		}
	}
	row.name, row.color, row.began = name, color, time.Since(w.origin)
	return row, row.turn.Load()
}

func (r *Row) take() bool {
	turn := r.turn.Load()
	return turn%2 == 0 && r.turn.CompareAndSwap(turn, turn+1)
}

func (r *Row) following() *Row {
	if r.next.Load() == nil {
		r.next.CompareAndSwap(nil, &Row{writer: r.writer, id: r.id + 1})
	}
	return r.next.Load()
}

// End closes the range and reports whether it was still open.
func (r *Row) End(turn uint64) bool {
	ended := time.Since(r.writer.origin)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.turn.Load() != turn {
		return false
	}
	whole := len(r.pending)
	r.pending = r.appendEvent(r.pending, ended)
	if len(r.pending) > atomicWrite {
		r.write(whole)
	}
	r.turn.Add(1)
	r.writer.recent.Put(r)
	return true
}

// write sends the first n pending bytes. A slow reader slows the program
// rather than losing events.
func (r *Row) write(n int) {
	for rest := r.pending[:n]; len(rest) > 0 && r.writer.failure.Load() == nil; {
		written, err := unix.Write(r.writer.fd, rest)
		if err == nil {
			rest = rest[written:]
		} else if !errors.Is(err, unix.EINTR) {
			failure := fmt.Errorf("writing the trace: %w", err)
			r.writer.failure.Store(&failure)
		}
	}
	r.pending = r.pending[:copy(r.pending, r.pending[n:])]
}

// Flush writes every range that has ended, and returns the first write error.
func (w *Writer) Flush() error {
	for row := w.first; row != nil; row = row.next.Load() {
		row.mu.Lock()
		row.write(len(row.pending))
		row.mu.Unlock()
	}
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
