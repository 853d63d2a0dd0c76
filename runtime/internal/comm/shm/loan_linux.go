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
	// loanPiece bounds how long a copy holds the reader's lock.
	loanPiece = 512 << 10
	// loanEnded is added to a loan's progress by the side that ends it early.
	loanEnded = 1 << 62
)

// loan takes the place of a cell's payload.
type loan struct {
	address uintptr
	secret  uintptr // where the writer has it, which shows that its PID was not reused
	length  int64
	taken   atomic.Int64
}

func (c *cell) loan() *loan { return (*loan)(unsafe.Pointer(&c.inline)) }

// allowLoans lets the launcher's other children read this process where Yama
// would not. On other kernels it fails, and is not needed.
func allowLoans() {
	if parent := os.Getppid(); parent > 1 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(parent), 0, 0, 0)
	}
}

// lend returns what the reader has taken since the last call.
func (l *link) lend(header fabric.Header, payload []byte) (n int, ok bool) {
	w := &l.out
	if l.lent == nil {
		c := w.reserve(0)
		if c == nil {
			return 0, false
		}
		l.lent, l.reported = c.loan(), 0
		*l.lent = loan{
			address: uintptr(unsafe.Pointer(&payload[0])), secret: uintptr(unsafe.Pointer(&l.network.self.Secret)),
			length: int64(len(payload)),
		}
		c.length, c.header = isLoan, header
		w.commit(c, 0)
	}
	taken := l.lent.taken.Load()
	l.isRefused = taken&loanEnded != 0
	if w.full = taken < l.lent.length; !w.full {
		l.lent = nil
	}
	n = l.report(taken)
	return n, n > 0 || l.isRefused
}

func (l *link) report(taken int64) (sinceLast int) {
	taken &^= loanEnded
	sinceLast, l.reported = int(taken-l.reported), taken
	return sinceLast
}

func (l *link) Recall() (n int) {
	if l.lent != nil {
		l.recalled = l.report(l.lent.taken.Or(loanEnded))
	}
	n, l.lent, l.recalled = l.recalled, nil, 0
	return n
}

// borrow copies one piece, and reports whether the loan is over.
func (l *link) borrow(offer *loan) (isOver bool) {
	taken := offer.taken.Load()
	if taken >= offer.length {
		return true
	}
	l.network.receiver.Fill(l.peer, int(min(offer.length-taken, loanPiece)), func(into []byte) bool {
		var secret fabric.Secret
		local := []unix.Iovec{{Base: &into[0]}, {Base: &secret[0]}}
		local[0].SetLen(len(into))
		local[1].SetLen(len(secret))
		remote := []unix.RemoteIovec{{Base: offer.address + uintptr(taken), Len: len(into)}, {Base: offer.secret, Len: len(secret)}}
		if _, err := unix.ProcessVMReadv(l.pid, local, remote, 0); err != nil || secret != l.network.self.Secret {
			offer.taken.Or(loanEnded)
			return false
		}
		return offer.taken.CompareAndSwap(taken, taken+int64(len(into)))
	})
	return offer.taken.Load() >= offer.length
}
