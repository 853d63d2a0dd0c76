package match

import (
	"cmp"
	"time"
)

const (
	// napTime is how long the watcher stands back while others poll.
	napTime = time.Millisecond
	// awayTime is a gap between two polls that shows that others had the thread.
	awayTime = 2 * time.Millisecond
	// checkEvery is how often a busy watcher looks for new and lost peers.
	checkEvery = 100 * time.Microsecond
)

// watch is the watcher: it polls when no waiter does, for those that sleep and
// for incoming calls, and then sleeps until a network or Wake rouses it.
func (e *Endpoint) watch() {
	for range e.wake {
		e.watching.Store(true)
		stopped := e.pollUntilQuiet()
		if e.watching.Store(false); stopped {
			return
		}
	}
}

func (e *Endpoint) pollUntilQuiet() (stopped bool) {
	var idle idleness
	for checked := -checkEvery; e.lockUnlessPolled(); {
		now := clock()
		wasAway := now-checked > awayTime || checked < 0
		if now-checked >= checkEvery {
			checked = now
			e.check()
		}
		progressed, mustMakeWay := e.pollWatching(wasAway)
		if progressed {
			idle = idleness{}
		}
		if len(e.Networks) > 0 && !mustMakeWay && e.pause(&idle) {
			continue
		}
		quiet, stopped := e.arm(), e.stopped
		if e.mu.Unlock(); quiet {
			return stopped
		}
		idle = idleness{}
	}
	e.checkDue.Store(true)
	e.nap.Reset(napTime)
	return false
}

// lockUnlessPolled also gives up if the lock is held for long. With one thread,
// its holder is then in a system call and must not be kept from the CPU.
func (e *Endpoint) lockUnlessPolled() bool {
	for began := time.Duration(0); e.pollers.Load() == 0; {
		if e.mu.TryLock() {
			return true
		}
		now := clock()
		if began = cmp.Or(began, now); e.oneThread.Load() || now-began > spinOnThread {
			break
		}
	}
	return false
}
