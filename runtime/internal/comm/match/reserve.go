package match

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// While a program computes on all of Go's threads, the watcher runs only when Go
// preempts one, every 10 ms, and other locales wait that long for each answer.
// The kernel is much quicker to run a thread that wakes. So a locale that is asked
// something while it computes gets one thread more than it has cores. Handing
// goroutines between two threads on one core is slow, so the thread goes again
// once the program only talks.
const (
	// A locale that talks talkativeCount times within talkativeTime does little else.
	talkativeCount = 128
	talkativeTime  = 10 * time.Millisecond
)

type threadReserve struct {
	isHeld   bool
	wasAsked bool // an urgent message has gone to a hook since the watcher last looked

	talks int
	since time.Duration // on the clock, when that count began

	samples [2]metrics.Sample
}

// reserved counts the threads that were added to the process.
var reserved atomic.Int32

// Cores returns how many goroutines of the program should compute at once.
func Cores() int { return max(runtime.GOMAXPROCS(0)-int(reserved.Load()), 1) }

// isComputing reports whether the goroutines besides its caller want all cores.
func (e *Endpoint) isComputing() bool {
	samples := e.reserve.samples[:]
	samples[0].Name, samples[1].Name = "/sched/goroutines/running:goroutines", "/sched/goroutines/runnable:goroutines"
	metrics.Read(samples)
	return !e.SharesProcess && samples[0].Value.Uint64()+samples[1].Value.Uint64() > uint64(Cores())
}

// pollWatching is the watcher's poll. It reports whether the watcher should sleep
// as soon as all is quiet: the kernel favours a thread that wakes, but not one that
// has been polling.
func (e *Endpoint) pollWatching(wasAway bool) (progressed, mustMakeWay bool) {
	r := &e.reserve
	isComputing := (wasAway || r.isHeld) && e.isComputing()
	r.wasAsked = false
	switch progressed = e.poll(); {
	case !r.wasAsked:
	case r.isHeld && !isComputing:
		e.noteTalk()
	case !r.isHeld && isComputing && !e.stopped:
		r.isHeld = true
		e.oneThread.Store(false)
		reserved.Add(1)
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	return progressed, isComputing && r.isHeld
}

func (e *Endpoint) dismissThread() {
	if e.reserve.isHeld {
		threads := Cores()
		runtime.GOMAXPROCS(threads)
		reserved.Add(-1)
		e.reserve.isHeld = false
		e.oneThread.Store(threads == 1)
	}
}

// noteTalk counts a wait that the program begins, or a request that finds it idle.
func (e *Endpoint) noteTalk() {
	r := &e.reserve
	if r.talks++; r.talks == talkativeCount {
		now := clock()
		if now-r.since < talkativeTime {
			e.dismissThread()
		}
		r.talks, r.since = 0, now
	}
}
