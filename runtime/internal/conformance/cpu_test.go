package conformance

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
	"github.com/golaunch/golaunch/runtime/streampool"
)

func TestAFailedCPUStreamSkipsWorkUntilItHasReported(t *testing.T) {
	newRig(t, cpu.New()).run(func(r *rig) {
		cell, zero, g, s, follower, event := r.host(8), r.host(8), r.gate(), r.stream(), r.stream(), r.event()
		r.ok(g.hold(s))
		r.ok(cpu.Go(s, func() error { return errBroken }))
		r.ok(r.push(cell, zero, 1)(s))
		r.ok(s.Record(event))
		r.ok(follower.WaitFor(event))
		r.ok(r.push(cell, zero, 2)(follower))
		g.open()
		r.is(follower.Sync(r.Context()), errBroken)
		r.is(s.Sync(r.Context()), errBroken)
		r.ok(r.push(cell, zero, 3)(s))
		r.ok(s.Sync(r.Context()))
		r.holdsDigits(cell, 3)
	})
}

func TestAGoKernelsPanicReachesItsFuture(t *testing.T) {
	r := newRig(t, cpu.New())
	s := r.scheduler(0)
	for want, body := range map[string]func(){"panic: broken": func() { panic(errBroken) }, "Goexit": runtime.Goexit} {
		kernel, err := r.dev.Load(device.Source{Name: "bad", Go: func(device.Dim, []device.Arg) { body() }})
		r.ok(err)
		for _, blocks := range []int{1, 100} {
			run := func(s device.Stream) error { return s.Launch(kernel, device.Shape{Grid: device.Dim{X: blocks}}) }
			graph := r.record(s, func(add adder) { add(task{Run: run}) })
			r.says(s.Submit(r.Context(), task{Run: run}).Wait(r.Context()), want)
			r.says(s.Submit(r.Context(), task{Run: graph.Replay}).Wait(r.Context()), want)
		}
	}
}

func TestThePoolReportsWorkThatFailedAfterRelease(t *testing.T) {
	r := newRig(t, cpu.New())
	p := r.pool(1)
	lease := r.get(p)
	r.ok(cpu.Go(lease.Stream(), func() error { return errBroken }))
	lease.Release()
	r.get(p).Release()
	r.hasStats(p, streampool.Stats{Ready: 1, Created: 2, Failed: 1})
	r.is(p.Close(), errBroken)
}

func onOneCore(t *testing.T) *rig {
	before := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	return newRig(t, cpu.New())
}

func goTask(work func() error) task {
	return task{Run: func(s device.Stream) error { return cpu.Go(s, work) }}
}

func TestAFunctionMayWaitForItsSubtasks(t *testing.T) {
	r := onOneCore(t)
	s := r.scheduler(0)
	var leaves atomic.Int32
	var split func(depth int) *scheduler.Future
	split = func(depth int) *scheduler.Future {
		return s.Submit(r.Context(), goTask(func() error {
			if depth == 0 {
				leaves.Add(1)
				return nil
			}
			left, right := split(depth-1), split(depth-1)
			return errors.Join(left.Wait(r.Context()), right.Wait(r.Context()))
		}))
	}
	r.ok(split(8).Wait(beforeTheBackstop(r)))
	if leaves.Load() != 256 {
		t.Errorf("%d leaves ran, want 256", leaves.Load())
	}
}

func TestAFunctionMayWaitForALaterTask(t *testing.T) {
	r := onOneCore(t)
	s, message := r.scheduler(0), make(chan struct{})
	var pipe [2]int
	r.ok(syscall.Pipe(pipe[:]))
	defer syscall.Close(pipe[0])
	inGo := s.Submit(r.Context(), goTask(func() error { <-message; return nil }))
	inKernel := s.Submit(r.Context(), goTask(func() error { _, err := syscall.Read(pipe[0], make([]byte, 1)); return err }))
	s.Submit(r.Context(), goTask(func() error { close(message); return syscall.Close(pipe[1]) }))
	r.ok(s.Submit(r.Context(), task{After: futures{inGo, inKernel}}).Wait(beforeTheBackstop(r)))
}

// beforeTheBackstop ends before a further task would start in any case.
func beforeTheBackstop(r *rig) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), 9*time.Second)
	r.Cleanup(cancel)
	return ctx
}

func TestComputingFunctionsAreNotCrowded(t *testing.T) {
	r := onOneCore(t)
	s := r.scheduler(0)
	var computing atomic.Int32
	all := make(futures, 4)
	for i := range all {
		all[i] = s.Submit(r.Context(), goTask(func() error {
			defer computing.Add(-1)
			if computing.Add(1) > 1 {
				return errors.New("two tasks compute on one core")
			}
			for start := time.Now(); time.Since(start) < 50*time.Millisecond; {
				continue
			}
			return nil
		}))
	}
	r.ok(s.Submit(r.Context(), task{After: all}).Wait(r.Context()))
}

func BenchmarkGetAndRelease(b *testing.B) {
	r := newRig(b, cpu.New())
	p := r.pool(0)
	b.ReportAllocs()
	for b.Loop() {
		r.get(p).Release()
	}
}
