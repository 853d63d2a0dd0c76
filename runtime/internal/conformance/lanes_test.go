package conformance

import (
	"context"
	"errors"
	"runtime"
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

func TestATopTaskOvertakesTheRestOfABatch(t *testing.T) {
	withUrgentStreams(t, func(r *rig) {
		g, s := r.gate(), r.scheduler(0)
		held, all, started := r.occupy(s, g), make(futures, 5000), 0
		for i := range all {
			all[i] = s.Submit(r.Context(), task{After: futures{held}, Run: func(device.Stream) error {
				if started++; i%1000 == 999 {
					s.Submit(r.Context(), task{Priority: 1, Run: func(device.Stream) error {
						if started != i+1 {
							r.Errorf("%d tasks went before the one that task %d submitted", started-i-1, i)
						}
						return nil
					}})
				}
				return nil
			}})
		}
		g.open()
		r.ok(s.Submit(r.Context(), task{After: all}).Wait(r.Context()))
	})
}

// On a GPU, the launches of a batch reach the driver late. Now and then a task
// here goes on with other work, or ends its goroutine, and that must not lose or pass them.
func TestWorkInABatchKeepsItsOrder(t *testing.T) {
	withUrgentStreams(t, func(r *rig) {
		const count = 3000
		s, cells, copies, zero := r.scheduler(0), r.alloc(8*count), r.alloc(8*count), r.alloc(8)
		got, copied := make([]int64, count), make([]int64, count)
		r.ok(errors.Join(device.Write(r.Context(), r.dev, cells, got), device.Write(r.Context(), r.dev, zero, got[:1])))
		all := make(futures, count)
		for i := range all {
			cell := cells.Slice(8*i, 8*i+8)
			all[i] = s.Submit(r.Context(), task{Run: func(s device.Stream) error {
				err := r.push(cell, zero, i)(s)
				switch i % 150 {
				case 50:
					err = errors.Join(err, s.Copy(copies.Slice(8*i, 8*i+8), cell))
				case 100:
					err = errors.Join(err, s.Launch(r.kernels["mix"], device.Shape{SharedBytes: 8}, cell, zero, device.Value(int64(1))))
				case 149:
					runtime.Goexit()
				}
				return err
			}})
		}
		for i, f := range all {
			if err := f.Wait(r.Context()); (err != nil) != (i%150 == 149) {
				r.Fatalf("task %d: %v", i, err)
			}
		}
		r.ok(errors.Join(device.Read(r.Context(), r.dev, got, cells), device.Read(r.Context(), r.dev, copied, copies)))
		for i := range int64(count) {
			want := i
			if i%150 == 100 {
				want = mix(i, 0, 1)
			}
			if got[i] != want || i%150 == 50 && copied[i] != want {
				r.Fatalf("task %d left %d and a copy of %d, want %d", i, got[i], copied[i], want)
			}
		}
	})
}
