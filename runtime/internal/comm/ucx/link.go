//go:build cgo && linux

package ucx

/*
#include <stdlib.h>
#include "library.h"
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"slices"
	"time"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// maxFrame, with the headers, fits one of UCX's TCP segments.
const maxFrame = 63 << 10

// link sends one frame at a time, from a copy: UCX cannot take a send back, and
// a caller whose context has ended needs its buffer.
type link struct {
	network *network
	peer    int
	address []byte

	ucx    *C.gl_ucx_link
	handle cgo.Handle
	frame  []byte // C's memory: an envelope and its payload
	sent   uint32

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
	l.frame = unsafe.Slice((*byte)(C.malloc(C.size_t(envelopeBytes+maxFrame))), envelopeBytes+maxFrame)
	if status := C.gl_ucx_connect(l.network.ucx, l.ucx, C.uintptr_t(l.handle), unsafe.Pointer(&l.address[0])); status != 0 {
		l.fail(status)
		return
	}
	// UCX watches only a peer that it has sent to. This has no envelope, so it is dropped.
	l.note(C.gl_ucx_send(l.ucx, (*C.char)(unsafe.Pointer(&l.frame[0])), 0, 0))
}

func (l *link) note(status C.int) {
	if status < 0 {
		l.fail(status)
	}
}

func (l *link) fail(status C.int) {
	if n := l.network; l.failure == nil && !l.closed && n.receiver != nil {
		l.failure = fmt.Errorf("its process has ended, or the network does not reach it (UCX: %w)", statusError(status))
		l.lastHeard, l.reminder = time.Now(), time.AfterFunc(lingerAfterFailure, n.receiver.Wake)
		n.failed = append(n.failed, l)
	}
}

func (l *link) Write(header fabric.Header, payload []byte) (n int, ok bool) {
	if l.network.openLinks(); !l.Flushed() {
		return 0, false
	}
	*(*envelope)(unsafe.Pointer(&l.frame[0])) = envelope{l.network.self.Secret, uint32(l.network.self.ID), l.sent, header}
	n = copy(l.frame[envelopeBytes:], payload)
	l.sent++
	l.note(C.gl_ucx_send(l.ucx, (*C.char)(unsafe.Pointer(&l.frame[0])), C.size_t(envelopeBytes), C.size_t(n)))
	return n, l.failure == nil
}

func (l *link) Flushed() bool {
	if l.failure == nil && l.ucx.request != nil {
		l.note(C.gl_ucx_finish(l.ucx))
	}
	return l.failure == nil && l.ucx.request == nil
}

func (l *link) Recall() int { return 0 }

func (l *link) Notify(bool) {}

func (l *link) Poll() bool { return l.network.Poll() }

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
	for next, found := (earlyFrame{e.header, payload}), true; found; next, found = l.ahead[l.received] {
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
		l.handle.Delete()
	}
}
