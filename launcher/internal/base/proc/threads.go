package proc

import (
	"os"
	"runtime"
	"strconv"
	"sync"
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

// maxSlots is how many of the Go scheduler's slots get a thread in reserve.
const maxSlots = 8

// reservedThreads is one for each slot, and some to spawn or block in system calls.
func reservedThreads() int { return min(runtime.NumCPU()+1, maxSlots) + max(Spawners(), 4) }

// OwnThreads is about how many threads a launcher, a keeper or an agent comes to have.
func OwnThreads() int {
	const ofTheRuntime = 7
	return reservedThreads() + ofTheRuntime
}

// SpareThreads makes this process get by with [OwnThreads], where a limit is near.
// Otherwise Go starts a thread for every CPU of a large machine.
func SpareThreads() {
	if slots := min(runtime.NumCPU()+1, maxSlots); runtime.GOMAXPROCS(0) > slots && isCrowded() {
		runtime.GOMAXPROCS(slots)
	}
}

// ReserveThreads leaves the Go runtime some idle threads before locales start.
// The runtime dies if it cannot create one, which is just what happens once
// the locales have used up the limit on processes. A job that is far below the
// limit skips the cost.
func ReserveThreads(locales int) {
	const largeJob = 512
	if locales < largeJob && !isCrowded() {
		return
	}
	threads := reservedThreads()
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
