package conformance

import (
	"runtime"
	"testing"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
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

func BenchmarkGetAndRelease(b *testing.B) {
	r := newRig(b, cpu.New())
	p := r.pool(0)
	b.ReportAllocs()
	for b.Loop() {
		r.get(p).Release()
	}
}
