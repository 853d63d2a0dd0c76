//go:build cgo && linux

package conformance

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/cuda"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/cpeer"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

// samples are times in microseconds.
type samples []float64

// time adds the time of one out of the n things that work does.
func (s *samples) time(n int, work func()) {
	start := time.Now()
	work()
	*s = append(*s, float64(time.Since(start).Nanoseconds())/1e3/float64(n))
}

func (s samples) percentile(p int) float64 {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

func report(b *testing.B, metrics map[string]float64) {
	b.ReportMetric(0, "ns/op") // an iteration mixes ours and the peer's
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}

// Each time runs from the first launch until the last kernel has finished.
func BenchmarkEmptyKernel(b *testing.B) {
	const kernels = 20000
	r := gpuRig(b)
	stream, s, empty := r.stream(), r.scheduler(0), r.launch("empty")
	ctx, all := b.Context(), make(futures, kernels)
	var inC, launched, submitted samples
	for b.Loop() {
		inC.time(kernels, func() {
			r.ok(cuda.Do(stream, func() error { return cpeer.Launch(stream, r.kernels["empty"], kernels) }))
		})
		launched.time(kernels, func() {
			for range kernels {
				r.ok(empty(stream))
			}
			r.ok(stream.Sync(ctx))
		})
		submitted.time(kernels, func() {
			for i := range all {
				all[i] = s.Submit(ctx, task{Run: empty})
			}
			r.ok(s.Submit(ctx, task{After: all}).Wait(ctx))
		})
	}
	report(b, map[string]float64{
		"C-µs": inC.percentile(50), "Launch-µs": launched.percentile(50), "Submit-µs": submitted.percentile(50),
		"Submit/C": submitted.percentile(50) / inC.percentile(50),
	})
}

// The urgent task takes 1 ms too. Narrow tasks run side by side; a wide one
// takes the shared memory of every multiprocessor, and so the whole GPU.
func BenchmarkPriorityLatency(b *testing.B) {
	for _, width := range []string{"narrow", "wide"} {
		b.Run(width, func(b *testing.B) {
			const backlog = 10000
			r := gpuRig(b)
			s, shape := r.scheduler(0), device.Shape{}
			if width == "wide" {
				shape.Grid.X, shape.SharedBytes = cpeer.Multiprocessors()
			}
			work := func(s device.Stream) error {
				return s.Launch(r.kernels["spin"], shape, device.Value(int64(time.Millisecond)))
			}
			ctx, cancel := context.WithCancel(b.Context())
			defer cancel()
			var queued futures
			var latency samples
			for b.Loop() {
				for len(queued) > 0 && ended(queued[0]) {
					queued = queued[1:]
				}
				for len(queued) < backlog+r.dev.Info().Queues {
					queued = append(queued, s.Submit(ctx, task{Run: work}))
				}
				// Arrive at a random point of the running tasks' millisecond.
				for until := time.Now().Add(time.Millisecond + rand.N(time.Millisecond)); time.Now().Before(until); {
					continue
				}
				latency.time(1, func() { r.ok(s.Submit(ctx, task{Priority: 1, Run: work}).Wait(ctx)) })
			}
			var inTurn samples
			if width == "narrow" { // a wide one would wait ten seconds
				inTurn.time(1, func() { r.ok(s.Submit(ctx, task{Run: work}).Wait(ctx)) })
				b.ReportMetric(inTurn[0], "no-priority-µs")
			}
			report(b, map[string]float64{"p50-µs": latency.percentile(50), "p99-µs": latency.percentile(99), "max-µs": latency.percentile(100)})
		})
	}
}

// The chain keeps the manager launching all the while.
func BenchmarkPriorityLatencyBesideAChain(b *testing.B) {
	r := gpuRig(b)
	s, empty, work := r.scheduler(0), r.launch("empty"), r.launch("spin", device.Value(int64(time.Millisecond)))
	var latency samples
	for b.Loop() {
		var last *scheduler.Future
		for range 1000 {
			last = s.Submit(b.Context(), task{Name: "link", After: futures{last}, Run: empty})
		}
		latency.time(1, func() { r.ok(s.Submit(b.Context(), task{Priority: 1, Run: work}).Wait(b.Context())) })
		r.ok(last.Wait(b.Context()))
	}
	report(b, map[string]float64{"p50-µs": latency.percentile(50), "p99-µs": latency.percentile(99)})
}

// A pool that is a plain stack would lend the stream that was just returned.
func BenchmarkShortKernelAfterABusyStream(b *testing.B) {
	r := gpuRig(b)
	p, long, short := r.pool(0), r.launch("spin", device.Value(int64(20*time.Millisecond))), r.launch("empty")
	var pooled, stacked samples
	first, second := r.get(p), r.get(p) // creating a stream is not what is measured
	r.ok(errors.Join(short(first.Stream()), short(second.Stream()), first.Stream().Sync(b.Context()), second.Stream().Sync(b.Context())))
	first.Release()
	second.Release()
	for b.Loop() {
		lease := r.get(p)
		busy := lease.Stream()
		r.ok(long(busy))
		lease.Release()
		pooled.time(1, func() {
			lease := r.get(p)
			defer lease.Release()
			r.ok(short(lease.Stream()))
			r.ok(lease.Stream().Sync(b.Context()))
		})
		stacked.time(1, func() {
			r.ok(short(busy))
			r.ok(busy.Sync(b.Context()))
		})
	}
	report(b, map[string]float64{"pool-p50-µs": pooled.percentile(50), "pool-p99-µs": pooled.percentile(99), "stack-p50-µs": stacked.percentile(50)})
}

func BenchmarkChainOfKernels(b *testing.B) {
	const length = 1000
	for _, name := range []string{"empty", "mix"} {
		b.Run(name, func(b *testing.B) {
			r := gpuRig(b)
			cell, stream, s, ctx := r.alloc(8), r.stream(), r.scheduler(0), b.Context()
			run, words := r.launch("empty"), []uint64(nil)
			if name == "mix" {
				run, words = r.push(cell, cell, 1), []uint64{uint64(cell.Handle()), uint64(cell.Handle()), 1}
			}
			chain := func(add adder) (last *scheduler.Future) {
				for range length {
					last = add(task{After: futures{last}, Run: run})
				}
				return last
			}
			graph := r.record(s, func(add adder) { chain(add) })
			var peer cpeer.Graph
			r.ok(cuda.Do(stream, func() error { return peer.Record(stream, r.kernels[name], length, words...) }))
			var replayed, submitted, replayedInC, launchedInC samples
			for b.Loop() {
				replayed.time(length, func() { r.ok(s.Submit(ctx, task{Run: graph.Replay}).Wait(ctx)) })
				replayedInC.time(length, func() { r.ok(cuda.Do(stream, func() error { return peer.Replay(stream) })) })
				launchedInC.time(length, func() {
					r.ok(cuda.Do(stream, func() error { return cpeer.Launch(stream, r.kernels[name], length, words...) }))
				})
				submitted.time(length, func() {
					r.ok(chain(func(next task) *scheduler.Future { return s.Submit(ctx, next) }).Wait(ctx))
				})
			}
			report(b, map[string]float64{
				"Replay-µs": replayed.percentile(50), "C-graph-µs": replayedInC.percentile(50),
				"C-launch-µs": launchedInC.percentile(50), "Submit-µs": submitted.percentile(50),
				"Submit/C": submitted.percentile(50) / launchedInC.percentile(50),
			})
		})
	}
}
