//go:build cgo && linux

package ucx

/*
#include <stdlib.h>
#include "library.h"
*/
import "C"

import (
	"fmt"
	"runtime"
	"runtime/cgo"
	"slices"
	"time"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

const (
	// triesAtOnce is how often UCX is polled for a caller that waits, without a return to Go.
	triesAtOnce = 8
	maxCopy     = 32 << 10
	// maxLoan, with the headers, fits one of UCX's TCP segments.
	maxLoan = 511 << 10
)

// link sends one frame at a time. UCX cannot take a send back, yet a caller whose
// context has ended needs its buffer at once. So only a patient caller's bytes are
// lent to UCX, and others' are copied.
type link struct {
	network *network
	peer    int
	address []byte

	ucx      *C.gl_ucx_link
	handle   cgo.Handle
	frame    []byte // C's memory: an envelope and its payload
	copied   []byte // takes the place of a loan
	sent     uint32
	lent     int            // bytes that Write has yet to return
	pinner   runtime.Pinner // keeps them until UCX is done
	isPinned bool

	received uint32
	ahead    map[uint32]earlyFrame

	failure   error
	lastHeard time.Time // since the failure
	reminder  *time.Timer
	closed    bool
}

type earlyFrame struct {
	header  fabric.Header
	payload []byte
}

func (l *link) open() {
	l.ucx, l.handle = new(C.gl_ucx_link), cgo.NewHandle(l)
	l.frame = unsafe.Slice((*byte)(C.malloc(C.size_t(envelopeBytes+maxCopy))), envelopeBytes+maxCopy)
	if status := C.gl_ucx_connect(l.network.ucx, l.ucx, C.uintptr_t(l.handle), unsafe.Pointer(&l.address[0])); status != 0 {
		l.fail(status)
		return
	}
	// UCX watches only a peer that it has sent to. This has no envelope, so it is dropped.
	l.send(0, l.frame[:0])
}

func (l *link) isOpen() bool { return l.ucx != nil && l.failure == nil && !l.closed }

func (l *link) note(status C.int) {
	if status < 0 {
		l.fail(status)
	}
}

func (l *link) fail(status C.int) {
	if l.failure != nil || l.closed {
		return
	}
	l.failure = fmt.Errorf("its process has ended, or the network does not reach it (UCX: %w)", statusError(status))
	if n := l.network; n.receiver != nil {
		l.lastHeard, l.reminder = time.Now(), time.AfterFunc(lingerAfterFailure, n.receiver.Wake)
		n.failed = append(n.failed, l)
	}
}

func (l *link) Write(header fabric.Header, payload []byte, isPatient bool) (n int, ok bool) {
	if l.ucx == nil {
		l.network.openLinks()
	}
	if !l.Flushed() {
		return 0, false
	}
	if l.lent > 0 {
		return l.Recall(), true
	}
	*(*envelope)(unsafe.Pointer(&l.frame[0])) = envelope{l.network.self.Secret, uint32(l.network.self.ID), l.sent, header}
	l.sent++
	if header.Kind != fabric.Continued || len(payload) <= maxCopy {
		n = copy(l.frame[envelopeBytes:], payload)
		l.send(0, l.frame[:envelopeBytes+n]) // UCX is quicker with one piece
		return n, l.failure == nil
	}
	piece := payload[:min(len(payload), maxLoan)]
	l.isPinned = true
	if !isPatient {
		l.copied = append(l.copied[:0], piece...)
		l.pinner.Pin(&l.copied[0])
		l.send(envelopeBytes, l.copied)
		return len(piece), l.failure == nil
	}
	l.lent = len(piece)
	l.pinner.Pin(&piece[0])
	l.send(envelopeBytes, piece)
	return l.Write(header, payload, isPatient)
}

// Swap implements fabric.Swapper.
func (l *link) Swap(header fabric.Header, payload []byte) (ok, isFlushed bool) {
	n := l.network
	if l.ucx == nil || l.ucx.request != 0 || l.failure != nil {
		return false, false
	}
	*(*envelope)(unsafe.Pointer(&l.frame[0])) = envelope{n.self.Secret, uint32(n.self.ID), l.sent, header}
	l.sent++
	length := envelopeBytes + copy(l.frame[envelopeBytes:], payload)
	status := C.gl_ucx_swap(C.uintptr_t(uintptr(n.ucx.worker)), 2*triesAtOnce, l.ucx, C.uintptr_t(uintptr(unsafe.Pointer(&l.frame[0]))), C.size_t(length))
	l.note(status)
	n.emptyTray()
	return status >= 0, status == 0
}

func (l *link) send(headerLength int, payload []byte) {
	address := func(bytes []byte) C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(bytes)))) }
	l.note(C.gl_ucx_send(l.ucx, address(l.frame), C.size_t(headerLength), address(payload), C.size_t(len(payload))))
}

func (l *link) Flushed() bool {
	if l.failure == nil && l.ucx.request != 0 {
		l.note(C.gl_ucx_finish(l.ucx))
	}
	if l.failure != nil || l.ucx.request != 0 {
		return false
	}
	if l.isPinned {
		l.isPinned = false
		l.pinner.Unpin()
	}
	return true
}

func (l *link) Recall() (n int) {
	if l.lent > 0 && !l.closed && l.Flushed() {
		n = l.lent
	}
	l.lent = 0
	return n
}

func (l *link) Notify(bool) {}

func (l *link) Poll() bool { return l.network.poll(triesAtOnce) }

func (l *link) receive(e envelope, payload []byte) {
	if l.closed {
		return
	}
	if l.failure != nil {
		l.lastHeard = time.Now()
	}
	if e.number != l.received {
		if l.ahead == nil {
			l.ahead = map[uint32]earlyFrame{}
		}
		l.ahead[e.number] = earlyFrame{e.header, slices.Clone(payload)}
		return
	}
	l.received++
	l.network.receiver.Frame(l.peer, e.header, payload)
	for len(l.ahead) > 0 {
		next, found := l.ahead[l.received]
		if !found {
			return
		}
		delete(l.ahead, l.received)
		l.received++
		l.network.receiver.Frame(l.peer, next.header, next.payload)
	}
}

func (l *link) close() {
	if l.closed {
		return
	}
	l.closed = true
	if l.ucx != nil {
		C.gl_ucx_disconnect(l.network.ucx, l.ucx)
		C.free(unsafe.Pointer(&l.frame[0]))
		l.pinner.Unpin()
		l.handle.Delete()
	}
}
