//go:build cgo && linux

package ucx

// #include "library.h"
import "C"

import (
	"runtime/cgo"
	"slices"
	"time"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// lingerAfterFailure is how long a failed peer's last frames have to arrive,
// since they may come by another connection than the one that failed.
const lingerAfterFailure = 250 * time.Millisecond

// pollEvery is how long a locale sleeps if its transport cannot wake it.
const pollEvery = time.Millisecond

// longestFlush bounds Close's wait for a peer that has said bye and then stands still.
const longestFlush = 2 * time.Second

type network struct {
	ucx    *C.gl_ucx
	handle cgo.Handle

	isPolled bool
	nextPoll *time.Timer

	self     fabric.Member
	receiver fabric.Receiver
	links    map[int]*link
	latest   *link   // that was looked up
	unopened []*link // Connect may be called within a callback, where UCX may not
	failed   []*link
}

func (n *network) Address() []byte { return C.GoBytes(n.ucx.address, C.int(n.ucx.address_length)) }

func (n *network) Descriptor() int { return int(n.ucx.descriptor) }

func (n *network) Start(self fabric.Member, receiver fabric.Receiver) {
	n.self, n.receiver = self, receiver
	if n.isPolled {
		n.nextPoll = time.AfterFunc(pollEvery, receiver.Wake)
	}
}

func (n *network) link(peer int) *link {
	if n.latest == nil || n.latest.peer != peer {
		if n.latest = n.links[peer]; n.latest == nil {
			n.latest = &link{network: n, peer: peer}
			n.links[peer] = n.latest
		}
	}
	return n.latest
}

func (n *network) Connect(peer int, address []byte) fabric.Link {
	l := n.link(peer)
	l.address, n.unopened = address, append(n.unopened, l)
	return l
}

func (n *network) Poll() bool { return n.poll(1) }

func (n *network) poll(tries C.unsigned) bool {
	progressed := C.gl_ucx_progress(C.uintptr_t(uintptr(n.ucx.worker)), tries) > 0
	if n.ucx.tray.count > 0 {
		n.emptyTray()
		progressed = true
	}
	return len(n.unopened) > 0 && n.openLinks() || progressed
}

func (n *network) emptyTray() {
	tray := n.ucx.tray
	for i := range tray.count {
		slot := &tray.slots[i]
		n.receive(nil, unsafe.Slice((*byte)(unsafe.Pointer(&slot.bytes)), slot.length))
	}
	tray.count = 0
}

func (n *network) openLinks() (opened bool) {
	opened = len(n.unopened) > 0
	for _, l := range n.unopened {
		l.open()
	}
	n.unopened = nil
	return opened
}

func (n *network) Arm(fabric.Interest) bool {
	if n.isPolled {
		n.nextPoll.Reset(pollEvery)
	}
	return C.gl_ucx_arm(n.ucx) != C.GL_UCX_BUSY
}

func (n *network) Check() {
	if len(n.failed) == 0 {
		return
	}
	n.Poll()
	for _, l := range slices.Clone(n.failed) {
		if left := lingerAfterFailure - time.Since(l.lastHeard); left > 0 {
			l.reminder.Reset(left)
			continue
		}
		n.failed = slices.DeleteFunc(n.failed, func(other *link) bool { return other == l })
		l.close()
		n.receiver.Lost(l.peer, l.failure)
	}
}

func (n *network) Close() {
	n.receiver = nil
	n.flush()
	for _, l := range n.links {
		l.close()
	}
	C.gl_ucx_close(n.ucx)
	n.handle.Delete()
}

// flush waits until what was sent has arrived, since closing a link drops the rest.
func (n *network) flush() {
	deadline := time.Now().Add(longestFlush)
	awaitAll := func() {
		for _, l := range n.links {
			for l.isOpen() && !l.Flushed() && time.Now().Before(deadline) {
				n.Poll()
			}
		}
	}
	awaitAll()
	for _, l := range n.links {
		if l.isOpen() && l.Flushed() {
			l.note(C.gl_ucx_flush(l.ucx))
		}
	}
	awaitAll()
}

// envelope starts an active message, as its header or in its payload.
type envelope struct {
	secret fabric.Secret
	from   uint32
	number uint32 // of the frame on its link; UCX promises no order
	header fabric.Header
}

const envelopeBytes = int(unsafe.Sizeof(envelope{}))

//export glUCXReceived
func glUCXReceived(handle C.uintptr_t, header unsafe.Pointer, headerLength C.size_t, payload unsafe.Pointer, length C.size_t) {
	n := cgo.Handle(handle).Value().(*network)
	n.emptyTray()
	n.receive(unsafe.Slice((*byte)(header), headerLength), unsafe.Slice((*byte)(payload), length))
}

// receive takes an active message's header and payload.
func (n *network) receive(front, rest []byte) {
	if len(front) == 0 && len(rest) >= envelopeBytes {
		front, rest = rest[:envelopeBytes], rest[envelopeBytes:]
	}
	if n.receiver == nil || len(front) != envelopeBytes {
		return
	}
	var e envelope // a copy, as UCX's may not be aligned
	*(*[envelopeBytes]byte)(unsafe.Pointer(&e)) = [envelopeBytes]byte(front)
	if e.secret.Equal(n.self.Secret) {
		n.link(int(e.from)).receive(e, rest)
	}
}

//export glUCXFailed
func glUCXFailed(handle C.uintptr_t, status C.int) { cgo.Handle(handle).Value().(*link).fail(status) }
