package proc

import (
	"math"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// AnyJob stands for a number of locales that is not known.
const AnyJob = math.MaxInt

// ReserveThreads leaves the Go runtime some idle threads before locales start.
// The runtime dies if it cannot create one, which is just what happens once
// the locales have used up the limit on processes. Small jobs under a roomy
// limit skip the cost.
func ReserveThreads(locales int) {
	const smallJob, roomyLimit = 16, 4096
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil && limit.Cur >= roomyLimit && locales <= smallJob {
		return
	}
	// One for each scheduler slot, and some to block in system calls.
	threads := min(runtime.GOMAXPROCS(0), 8) + 4
	var locked, released sync.WaitGroup
	locked.Add(threads)
	for range threads {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	released.Wait()
}
