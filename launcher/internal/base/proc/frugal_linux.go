package proc

import (
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// frugalSlack is how late a frugal process's timers may be.
const frugalSlack = 2 * time.Millisecond

// BeFrugal suits a process that wakes for each of many short tasks, on the cores that
// they need. Go's runtime would wake a second thread whenever one goroutine readies
// another, and poll every 20 µs while any runs. Together that costs more than the work.
//
// A thread that forks must then call restore, since a child inherits its timer slack.
func BeFrugal() (restore func()) {
	runtime.GOMAXPROCS(1)
	usual, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(frugalSlack), 0)
	return func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usual), 0, 0, 0) }
}
