package poll

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

func nap(d time.Duration) {
	// The kernel may stretch a sleep by the thread's timer slack, 50 µs by default.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const exact, threadDefault = 1, 0
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, exact, 0, 0, 0)
	defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, threadDefault, 0, 0, 0) }()
	span := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&span, nil) // a signal only makes the nap shorter
}
