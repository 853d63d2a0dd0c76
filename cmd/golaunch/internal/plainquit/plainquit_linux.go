package plainquit

import (
	"os/signal"
	"syscall"
	"unsafe"
)

func init() {
	// This tells Go that its handler is gone, so that Notify puts it back.
	signal.Ignore(syscall.SIGQUIT)
	// Go has no call for the default action, whose kernel structure is all zeros.
	var defaultAction [8]uintptr
	const signalSetSize = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGQUIT), uintptr(unsafe.Pointer(&defaultAction)), 0, signalSetSize, 0, 0)
}
