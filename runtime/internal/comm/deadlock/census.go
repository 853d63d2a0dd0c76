package deadlock

import (
	"reflect"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"
)

// IsProcessStuck reports whether no goroutine of the process, but for its caller,
// can go on until a message arrives. One that waits for a channel, a file or the
// time may be woken by anything, so it counts as able to.
func IsProcessStuck() bool {
	if !awaitCalm() {
		return false
	}
	stacks := make([]byte, 64<<10)
	for {
		n := runtime.Stack(stacks, true)
		if n < len(stacks) {
			stacks = stacks[:n]
			break
		}
		stacks = make([]byte, 4*n)
	}
	for stack := range strings.SplitSeq(strings.TrimSpace(string(stacks)), "\n\n") {
		if canGoOn(stack) {
			return false
		}
	}
	return true
}

// awaitCalm spares a program that computes the census, which stops all goroutines.
// It allows for a poller that has yet to fall asleep.
func awaitCalm() bool {
	for range 4 {
		if time.Sleep(2 * time.Millisecond); IsProcessCalm() {
			return true
		}
	}
	return false
}

// IsProcessCalm reports whether no goroutine but its caller wants a thread just now.
func IsProcessCalm() bool {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() <= 1
}

// The starts of functions' names.
var (
	thisPackage = reflect.TypeFor[Inquiry]().PkgPath() + "."
	commFolder  = strings.TrimSuffix(thisPackage, "/deadlock.")
	ownRuntime  = strings.TrimSuffix(commFolder, "/internal/comm")

	// plumbing is passed over on the way to the function that waits.
	plumbing = []string{"runtime.", "sync.", "internal/", "syscall.", "os.", "time."}
	// bystanders run none of the program's code of their own accord.
	bystanders = []string{"testing.", "os/signal.", "context.", ownRuntime + "/internal/timeline.", commFolder + "/match.newAlarm"}
)

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// canGoOn judges one goroutine of runtime.Stack's text.
func canGoOn(stack string) bool {
	header, frames, _ := strings.Cut(stack, "\n")
	_, state, _ := strings.Cut(header, "[")
	frames, _, _ = strings.Cut(frames, "created by ")
	if strings.Contains(frames, thisPackage) || strings.Contains(frames, commFolder+"/match.(*Endpoint).watch(") {
		return false // what these do shows in the traffic
	}
	var waiter string
	for line := range strings.Lines(frames) {
		if !hasAnyPrefix(line, "\t") && !hasAnyPrefix(line, plumbing...) {
			waiter = line
			break
		}
	}
	isOwn := hasAnyPrefix(waiter, ownRuntime+".", ownRuntime+"/")
	switch {
	case waiter == "":
		return false
	case hasAnyPrefix(state, "running", "runnable"):
		return true
	case hasAnyPrefix(waiter, bystanders...):
		return false
	case hasAnyPrefix(state, "sync.Mutex"):
		return isOwn // the watcher may be about to let go of it
	case hasAnyPrefix(state, "sync.", "semacquire"):
		return false
	case hasAnyPrefix(state, "chan receive"):
		return !isOwn
	}
	return !hasAnyPrefix(state, "select") || !hasAnyPrefix(waiter, commFolder)
}
