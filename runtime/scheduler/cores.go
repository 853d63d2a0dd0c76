package scheduler

import (
	"runtime/metrics"
	"syscall"
	"time"
)

const (
	firstLook = time.Millisecond
	lastLook  = 20 * time.Millisecond
	// firstPatience is how long other goroutines may hide that tasks are waiting.
	firstPatience = 10 * time.Second
)

// coreWatch notices that the CPU's tasks in flight are waiting, not computing.
// What they wait for may be a task that has not started, so another must.
type coreWatch struct {
	cores      int
	goroutines []metrics.Sample

	launches int       // by the manager, when it last asked
	since    time.Time // when that changed
	patience time.Duration
}

func newCoreWatch(cores int) *coreWatch {
	return &coreWatch{cores: cores, patience: firstPatience, goroutines: []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/goroutines/not-in-go:goroutines"},
	}}
}

// awaitIdle reports whether a further task should start. It returns false on a
// wake-up or after a while, to be asked again.
func (w *coreWatch) awaitIdle(wake <-chan struct{}, launches int) bool {
	began := time.Now()
	if launches != w.launches {
		w.launches, w.since = launches, began
	}
	stalled := began.Sub(w.since)
	if stalled >= w.patience {
		w.patience *= 2 // so that long computations are seldom crowded
		return true
	}
	inGo, outsideGo := w.count()
	if inGo+outsideGo < w.cores {
		return true
	}
	// A goroutine outside Go may be computing in C or asleep in the kernel.
	used := cpuTime()
	select {
	case <-wake:
		return false
	case <-time.After(min(max(stalled, firstLook), lastLook)):
	}
	busyCores := float64(cpuTime()-used) / float64(time.Since(began))
	inGo, _ = w.count()
	return inGo < w.cores && busyCores < float64(w.cores)-0.5
}

// count leaves out the caller.
func (w *coreWatch) count() (inGo, outsideGo int) {
	metrics.Read(w.goroutines)
	value := func(i int) int { return int(w.goroutines[i].Value.Uint64()) }
	return value(0) + value(1) - 1, value(2)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
