package shm

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// A message that is longer than the ring must wait for its reader anyway, so the
// reader copies it straight from the writer's own memory, which saves a copy.
// The writer can recall such a loan at any time without waiting: the reader keeps
// what it copied only if the loan still stands afterwards. Where the kernel
// forbids this, the reader refuses, and the link goes on through the ring.
const (
	// isLoan is the length in a cell that holds a loan.
	isLoan = ^uint32(0)
	// maxLoan is copied in less time than the writer polls before it sleeps.
	maxLoan = 512 << 10
)

const (
	loanOpen = iota
	loanTaken
	loanRefused
	loanRecalled
)

// loan takes the place of a cell's payload.
type loan struct {
	address uintptr
	secret  uintptr // where the writer has it, which shows that its PID was not reused
	length  uint32
	state   atomic.Uint32
}

func (c *cell) loan() *loan { return (*loan)(unsafe.Pointer(&c.inline)) }

// allowLoans lets the launcher's other children read this process where Yama
// would not. On other kernels it fails, and is not needed.
func allowLoans() {
	if parent := os.Getppid(); parent > 1 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(parent), 0, 0, 0)
	}
}

// lend is called with the same payload until the reader has taken some of it.
func (l *link) lend(header fabric.Header, payload []byte) (n int, ok bool) {
	w := &l.out
	if l.lent == nil {
		c := w.reserve(0)
		if c == nil {
			return 0, false
		}
		l.lent = c.loan()
		*l.lent = loan{
			address: uintptr(unsafe.Pointer(&payload[0])), secret: uintptr(unsafe.Pointer(&l.network.self.Secret)),
			length: uint32(min(len(payload), maxLoan)),
		}
		c.length, c.header = isLoan, header
		w.commit(c, 0)
	}
	state := l.lent.state.Load()
	if w.full = state == loanOpen; w.full {
		return 0, false
	}
	if l.isRefused = state == loanRefused; l.isRefused {
		l.lent = nil
		return w.write(header, payload)
	}
	return l.Recall(), true
}

func (l *link) Recall() (taken int) {
	if l.lent != nil && !l.lent.state.CompareAndSwap(loanOpen, loanRecalled) && l.lent.state.Load() == loanTaken {
		l.taken = int(l.lent.length)
	}
	taken, l.lent, l.taken = l.taken, nil, 0
	return taken
}

func (l *link) borrow(offer *loan) {
	if offer.state.Load() != loanOpen {
		return
	}
	l.network.receiver.Fill(l.peer, int(offer.length), func(into []byte) bool {
		var secret fabric.Secret
		local := []unix.Iovec{{Base: &into[0]}, {Base: &secret[0]}}
		local[0].SetLen(len(into))
		local[1].SetLen(len(secret))
		remote := []unix.RemoteIovec{{Base: offer.address, Len: len(into)}, {Base: offer.secret, Len: len(secret)}}
		if _, err := unix.ProcessVMReadv(l.pid, local, remote, 0); err != nil || secret != l.network.self.Secret {
			offer.state.CompareAndSwap(loanOpen, loanRefused)
			return false
		}
		return offer.state.CompareAndSwap(loanOpen, loanTaken)
	})
}
