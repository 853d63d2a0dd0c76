package conformance

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

// gpuLike makes the scheduler treat the CPU as it does a GPU, so that those
// paths meet the race detector too.
type gpuLike struct{ device.Device }

func (d gpuLike) Info() device.Info                       { return device.Info{Kind: device.CUDA, Queues: 8} }
func (d gpuLike) NewUrgentStream() (device.Stream, error) { return d.NewStream() }

func withUrgentStreams(t *testing.T, test func(*rig)) {
	t.Run("cpu", func(t *testing.T) { newRig(t, gpuLike{cpu.New()}).run(test) })
	t.Run("cuda", func(t *testing.T) { gpuRig(t).run(test) })
}

func TestATopTaskGetsTheKeptLane(t *testing.T) {
	withUrgentStreams(t, func(r *rig) {
		g, s := r.gate(), r.scheduler(4)
		for range 3 {
			r.occupy(s, g)
		}
		equal := s.Submit(r.Context(), task{Run: r.launch("empty")})
		r.ok(s.Submit(r.Context(), task{Priority: 1, Run: r.launch("empty")}).Wait(r.Context()))
		r.is(equal.Wait(briefly(r)), context.DeadlineExceeded)
	})
}

func TestLongTasksAfterShortOnesStayBoundedAndCanBeOvertaken(t *testing.T) {
	withUrgentStreams(t, func(r *rig) {
		g, s := r.gate(), r.scheduler(0)
		for range 5000 {
			s.Submit(r.Context(), task{Run: r.launch("empty")})
		}
		var started atomic.Int32
		var last *scheduler.Future
		for range 1000 {
			last = s.Submit(r.Context(), task{Run: func(s device.Stream) error { started.Add(1); return g.hold(s) }})
		}
		for started.Load() == 0 {
			r.is(last.Wait(briefly(r)), context.DeadlineExceeded)
		}
		beforeTheGateGivesUp, cancel := context.WithTimeout(r.Context(), 5*time.Second)
		defer cancel()
		r.ok(s.Submit(r.Context(), task{Priority: 1, Run: r.launch("empty")}).Wait(beforeTheGateGivesUp))
		if n := int(started.Load()); n > 32*r.dev.Info().Queues {
			r.Fatalf("%d tasks are in flight", n)
		}
		g.open()
		r.ok(last.Wait(r.Context()))
	})
}

// Tasks that queue nothing are as quick as tasks can be, and so share streams.
func TestTasksThatShareAStreamKeepTheirOrderAndErrors(t *testing.T) {
	withUrgentStreams(t, func(r *rig) {
		g, s := r.gate(), r.scheduler(0)
		held, all, next := r.occupy(s, g), make(futures, 5000), 0
		for i := range all {
			all[i] = s.Submit(r.Context(), task{After: futures{held}, Run: func(device.Stream) error {
				if next++; next != i+1 {
					r.Errorf("task %d started as number %d", i, next-1)
				}
				if i%7 == 0 {
					return errBroken
				}
				return nil
			}})
		}
		g.open()
		for i, f := range all {
			if err := f.Wait(r.Context()); (err != nil) != (i%7 == 0) {
				r.Fatalf("task %d: %v", i, err)
			}
		}
	})
}
