package proc

import (
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// signalLatency is ample time for a caught signal to reach its Go channel.
const signalLatency = 50 * time.Millisecond

// immediateContinue is how long a CONT takes that is sent right after its TSTP. It
// must not fall into the microsecond in which raising the stop would discard it.
const immediateContinue = time.Millisecond

// StopSelf stops this process until it gets CONT, unless overtaken reports that
// one has come. The calling goroutine must be locked to its thread.
//
// Checking and then stopping would miss a CONT in between. So the stop is first
// made pending but blocked: the kernel discards it at any later CONT, and an
// earlier one has time to show.
func StopSelf(overtaken func() bool) {
	blocked := signalSet(unix.SIGTSTP)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, blocked, nil)
	time.Sleep(immediateContinue)
	raiseStopUnlessContinued()
	time.Sleep(signalLatency)
	underShell := hasJobControl()
	action := new(sigaction) // the default, which is to stop
	if overtaken() {
		action = &sigaction{handler: ignoreSignal}
	} else if !underShell && isPending(unix.SIGTSTP) {
		// The kernel ignores TSTP where no shell could resume the process.
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGSTOP)
	}
	caught := swapAction(unix.SIGTSTP, action)
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, blocked, nil)
	swapAction(unix.SIGTSTP, caught)
}

// raiseStopUnlessContinued leaves a CONT alone that no thread has taken yet, since the
// kernel would discard it for the stop. Only a blocked signal shows as pending.
func raiseStopUnlessContinued() {
	process, thread, cont := os.Getpid(), unix.Gettid(), signalSet(unix.SIGCONT)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, cont, nil)
	if !isPending(unix.SIGCONT) {
		_ = unix.Tgkill(process, thread, unix.SIGTSTP)
	}
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, cont, nil)
}

// hasJobControl reports whether an ancestor outside this process's group is in
// its session.
func hasJobControl() bool {
	self, err := Stat(os.Getpid())
	for ancestor := self; err == nil; ancestor, err = Stat(ancestor.Parent) {
		if ancestor.Group != self.Group {
			return ancestor.Session == self.Session
		}
	}
	return false
}

func signalSet(signal syscall.Signal) *unix.Sigset_t {
	var set unix.Sigset_t
	set.Val[0] = 1 << (signal - 1)
	return &set
}

// kernelSetSize is the bytes in the kernel's set of signals.
const kernelSetSize = 8

func isPending(signal syscall.Signal) bool {
	var pending unix.Sigset_t
	_, _, _ = unix.RawSyscall(unix.SYS_RT_SIGPENDING, uintptr(unsafe.Pointer(&pending)), kernelSetSize, 0)
	return pending.Val[0]&signalSet(signal).Val[0] != 0
}

// sigaction has room for the kernel's structure on every architecture. Go offers
// no way back to a signal's default action.
type sigaction struct {
	handler uintptr
	_       [7]uintptr
}

const ignoreSignal = 1

func swapAction(signal syscall.Signal, action *sigaction) (old *sigaction) {
	old = new(sigaction)
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), kernelSetSize, 0, 0)
	return old
}

// AllowBackgroundUse lets the calling goroutine use the terminal while the job is in
// the background, where that would stop the process: it may set modes, and its
// reads fail with EIO. It must undo this before it returns, or it would end a
// thread that may have forked.
func AllowBackgroundUse() (undo func()) {
	runtime.LockOSThread()
	stops := signalSet(unix.SIGTTIN)
	stops.Val[0] |= signalSet(unix.SIGTTOU).Val[0]
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, stops, nil)
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, stops, nil)
		runtime.UnlockOSThread()
	}
}
