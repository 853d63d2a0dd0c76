package proc

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// GoOnOwnThread runs work on a thread that ends with it. That is never the main
// thread, whose affinity stands for the whole process's and must not change.
func GoOnOwnThread(work func()) { go runOnOwnThread(work, func() {}) }

func runOnOwnThread(work, locked func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		locked()
		work()
		return
	}
	// Holding the main thread meanwhile keeps the next goroutine off it.
	elsewhere := make(chan struct{})
	go runOnOwnThread(work, func() { close(elsewhere) })
	<-elsewhere
	runtime.UnlockOSThread()
}
