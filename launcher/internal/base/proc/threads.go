package proc

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// AgentEnv is what an agent's Go runtime is told: a scheduler slot for each
// spawner, which keeps its slot during a fork, and one to spare; and any
// options for the race detector.
func AgentEnv() []string {
	env := []string{"GOMAXPROCS=" + strconv.Itoa(Spawners()+1)}
	if options := os.Getenv("GORACE"); options != "" {
		env = append(env, "GORACE="+options)
	}
	return env
}

// Spawners is how many threads fork locales.
func Spawners() int { return min(runtime.NumCPU(), 8) }

// ReserveThreads leaves the Go runtime some idle threads before locales start.
// The runtime dies if it cannot create one, which is just what happens once
// the locales have used up the limit on processes. A job that is far below the
// limit skips the cost.
func ReserveThreads(locales int) {
	const largeJob, roomyLimit = 512, 4096
	if locales < largeJob && processLimit() >= roomyLimit {
		return
	}
	// One for each scheduler slot, and some to spawn or block in system calls.
	threads := min(runtime.GOMAXPROCS(0), 8) + max(Spawners(), 4)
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

// processLimit is the user's limit or, if lower, the container's.
func processLimit() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &limit)
	text, _ := os.ReadFile("/sys/fs/cgroup/pids.max")
	if container, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
		return min(limit.Cur, container)
	}
	return limit.Cur
}
