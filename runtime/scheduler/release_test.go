package scheduler

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"
)

func TestCancelledTasksAreFreed(t *testing.T) {
	onModelGPU(t, 1, func(g *modelGPU) {
		foreign := newModelGPU(t, 1).submit("foreign", "foreign")
		running := g.submit("running", "running")
		g.submit("running", "waiting") // ahead of the others in the ready queue
		g.settle()
		ctx, cancel := context.WithCancel(context.Background())
		var cancelled []weak.Pointer[Future]
		for _, after := range []*Future{foreign, running, nil} {
			for range 1000 {
				cancelled = append(cancelled, weak.Make(g.m.Submit(ctx, Task{After: []*Future{after}, Run: queueKernel("never")})))
			}
		}
		g.settle()
		cancel()
		g.settle()
		runtime.GC()
		kept := 0
		for _, f := range cancelled {
			if f.Value() != nil {
				kept++
			}
		}
		for _, dependency := range []*Future{foreign, running} {
			for e := dependency.dependants.Load(); e != nil; e = e.next.Load() {
				kept++
			}
		}
		if kept > 4 || g.m.unfinished != 2 {
			t.Errorf("%d tasks and edges are kept, and %d tasks count as unfinished", kept, g.m.unfinished)
		}
	})
}

func TestBusyCoresHideWaitingTasksOnlyForAWhile(t *testing.T) {
	onModelGPU(t, 1, func(*modelGPU) {
		neverIdle, start := newCoreWatch(0), time.Now()
		for launches, want := range []time.Duration{10 * time.Second, 30 * time.Second} {
			for !neverIdle.awaitIdle(nil, launches+1) {
				continue
			}
			if got := time.Since(start).Round(time.Second); got != want {
				t.Errorf("a further task started after %v, want %v", got, want)
			}
		}
	})
}
