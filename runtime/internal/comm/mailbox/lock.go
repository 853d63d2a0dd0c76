package mailbox

import (
	"runtime"
	"sync/atomic"
)

// laneLock is held for one item, so the atomic operations of a sync.Mutex would be
// most of a Post. Where stores are seen in order, this one needs only one.
type laneLock struct{ isHeld uint32 }

func (l *laneLock) Lock() {
	for !atomic.CompareAndSwapUint32(&l.isHeld, 0, 1) {
		runtime.Gosched()
	}
}

// Unlock is not inlined, so that the compiler keeps it after the other stores.
//
//go:noinline
func (l *laneLock) Unlock() {
	if runtime.GOARCH == "amd64" && !detectsRaces {
		l.isHeld = 0
	} else {
		atomic.StoreUint32(&l.isHeld, 0)
	}
}
