package gpuinit

import (
	"encoding/json"
	"io"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// A child's descriptors, in the order of the parent's ExtraFiles.
const (
	fdReports = 3 + iota
	fdRelease
	fdLeave
)

// result is what a child reports: once when it is ready, once when it is done.
type result struct {
	Failure string
	End     time.Duration // on the monotonic clock
	CPU     time.Duration
	// From probeMemory.
	FreeBytes, ContextBytes uint64
}

// now reads a clock that all processes share.
func now() time.Duration { return clock(unix.CLOCK_MONOTONIC) }

func clock(id int32) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(id, &t) // it fails only for an unknown clock
	return time.Duration(t.Nano())
}

func runChild(s stage) int {
	runtime.LockOSThread() // a context is current on one thread
	for _, fd := range []int{fdReports, fdRelease, fdLeave} {
		unix.CloseOnExec(fd) // the driver may start a helper
	}
	reports := json.NewEncoder(os.NewFile(fdReports, "reports"))
	// The parent's death opens this gate too, even while the driver hangs.
	go func() {
		awaitGate(fdLeave)
		os.Exit(0)
	}()
	var r result
	err := loadDriver()
	if err == nil {
		if reports.Encode(r) != nil {
			return exitFailed
		}
		awaitGate(fdRelease)
		before := clock(unix.CLOCK_PROCESS_CPUTIME_ID)
		err = enter(s, &r)
		r.CPU, r.End = clock(unix.CLOCK_PROCESS_CPUTIME_ID)-before, now()
	}
	if err != nil {
		r.Failure = err.Error()
	}
	if reports.Encode(r) != nil {
		return exitFailed
	}
	select {}
}

func awaitGate(fd uintptr) { _, _ = io.Copy(io.Discard, os.NewFile(fd, "gate")) }
