package conformance

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

type (
	task    = scheduler.Task
	futures = []*scheduler.Future
)

var errBroken = errors.New("broken")

// occupy returns once a task that waits for the gate is in flight.
func (r *rig) occupy(s *scheduler.Scheduler, g *gate) *scheduler.Future {
	started := make(chan struct{})
	f := s.Submit(r.Context(), task{Run: func(stream device.Stream) error {
		defer close(started)
		return g.hold(stream)
	}})
	<-started
	return f
}

func TestPriorityThenSubmissionOrder(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, g, s := r.host(8), r.host(8), r.gate(), r.scheduler(1)
		first := r.occupy(s, g)
		// Task 0 becomes ready last, yet keeps its place among its equals.
		s.Submit(r.Context(), task{After: futures{first}, Run: r.push(cell, zero, 10)})
		for i, priority := range []int{math.MinInt, 0, math.MaxInt, -1, 0, math.MaxInt, 1} {
			s.Submit(r.Context(), task{Priority: priority, Run: r.push(cell, zero, 11+i)})
		}
		g.open()
		s.Close()
		r.holdsDigits(cell, 13, 16, 17, 10, 12, 15, 14, 11)
	})
}

func TestWorkInFlightIsBounded(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		g, s := r.gate(), r.scheduler(2)
		r.occupy(s, g)
		r.occupy(s, g)
		third := s.Submit(r.Context(), task{Priority: 1, Run: r.launch("empty")})
		r.is(third.Wait(briefly(r)), context.DeadlineExceeded)
		g.open()
		r.ok(third.Wait(r.Context()))
	})
}

func TestDependenciesWaitForTheDeviceAndCrossSchedulers(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, g, s, host := r.host(8), r.host(8), r.gate(), r.scheduler(4), newRig(r, cpu.New()).scheduler(0)
		held := r.occupy(s, g)
		first := s.Submit(r.Context(), task{After: futures{held, nil, held}, Run: r.push(cell, zero, 1)})
		second := host.Submit(r.Context(), task{After: futures{first}, Run: func(stream device.Stream) error {
			return cpu.Go(stream, func() error {
				number := device.View[int64](cell)
				number[0] = mix(number[0], 0, 2)
				return nil
			})
		}})
		join := s.Submit(r.Context(), task{After: futures{first, second}})
		last := s.Submit(r.Context(), task{Priority: 9, After: futures{join}, Run: r.push(cell, zero, 3)})
		r.is(last.Wait(briefly(r)), context.DeadlineExceeded)
		g.open()
		r.ok(last.Wait(r.Context()))
		r.holdsDigits(cell, 1, 2, 3)
	})
}

func TestFailuresReachFuturesAndDependants(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, s := r.host(8), r.host(8), r.scheduler(0)
		for want, run := range map[string]func(device.Stream) error{
			`task "first": broken`: func(device.Stream) error { return errBroken },
			"panic: dropped":       func(device.Stream) error { panic("dropped") },
			"Goexit":               func(device.Stream) error { runtime.Goexit(); return nil },
		} {
			first := s.Submit(r.Context(), task{Name: "first", Run: run})
			last := first
			for range 10000 {
				last = s.Submit(r.Context(), task{Name: "later", After: futures{last}, Run: r.push(cell, zero, 1)})
			}
			r.says(first.Wait(r.Context()), want)
			r.is(last.Wait(r.Context()), first.Wait(r.Context()))
			if got, want := last.Wait(r.Context()).Error(), `task "later" was skipped because of `+first.Wait(r.Context()).Error(); got != want {
				r.Fatalf("got %.200q, want %.200q", got, want)
			}
		}
		r.ok(s.Submit(r.Context(), task{Run: r.push(cell, zero, 5)}).Wait(r.Context()))
		r.holdsDigits(cell, 5)
	})
}

func TestCancellationEndsWaitingTasksOnly(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, g, s := r.host(8), r.host(8), r.gate(), r.scheduler(1)
		ctx, cancel := context.WithCancelCause(r.Context())
		started := make(chan struct{})
		running := s.Submit(ctx, task{Run: func(stream device.Stream) error { close(started); return g.hold(stream) }})
		<-started
		queued := s.Submit(ctx, task{Run: r.push(cell, zero, 1)})
		blocked := s.Submit(ctx, task{After: futures{running}, Run: r.push(cell, zero, 2)})
		dependant := s.Submit(r.Context(), task{After: futures{queued}, Run: r.push(cell, zero, 3)})
		cancel(errBroken)
		late := s.Submit(ctx, task{Run: r.push(cell, zero, 4)})
		for _, f := range (futures{queued, blocked, dependant, late}) {
			r.is(f.Wait(r.Context()), context.Canceled)
			r.is(f.Wait(r.Context()), errBroken)
		}
		g.open()
		r.ok(running.Wait(r.Context()))
		s.Close()
		r.holdsDigits(cell)
	})
}

func TestCloseDoesNotWaitForWhatACancelledTaskWasAfter(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		held, s := r.occupy(r.scheduler(0), r.gate()), r.scheduler(0)
		ctx, cancel := context.WithCancel(r.Context())
		f := s.Submit(ctx, task{After: futures{held}, Run: r.launch("empty")})
		cancel()
		s.Close()
		r.is(f.Wait(r.Context()), context.Canceled)
		r.is(held.Wait(briefly(r)), context.DeadlineExceeded)
	})
}

// The cells are in the device's own memory, so a GPU resolves these dependencies itself.
func TestARandomGraphOfShortTasksGivesTheSerialResult(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		const count = 6
		cells, s, random := r.alloc(8*count), r.scheduler(0), rand.New(rand.NewPCG(1, 2))
		want, got, lastUse := make([]int64, count), make([]int64, count), make(futures, count)
		r.ok(device.Write(r.Context(), r.dev, cells, want))
		followed := 0
		for i := range int64(20000) {
			to, from := random.IntN(count), random.IntN(count)
			want[to] = mix(want[to], want[from], i)
			before, run := lastUse[to], r.launch("mix", cells.Slice(8*to, 8*to+8), cells.Slice(8*from, 8*from+8), device.Value(i))
			f := s.Submit(r.Context(), task{Priority: random.IntN(3), After: futures{before, lastUse[from]}, Run: func(s device.Stream) error {
				if before != nil && !ended(before) {
					followed++
				}
				return run(s)
			}})
			lastUse[to], lastUse[from] = f, f
		}
		r.ok(s.Submit(r.Context(), task{After: lastUse}).Wait(r.Context()))
		r.ok(device.Read(r.Context(), r.dev, got, cells))
		if !slices.Equal(got, want) || (followed > 0) != (r.dev.Info().Kind == device.CUDA) {
			r.Fatalf("got %v, want %v; %d tasks followed another on the device", got, want, followed)
		}
	})
}

func TestRunSeesWhatItsDependencyLeftInHostMemory(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, s := r.host(8), r.host(8), r.scheduler(0)
		var last *scheduler.Future
		var want int64
		for range 2000 {
			last = s.Submit(r.Context(), task{After: futures{last}, Run: func(s device.Stream) error {
				if device.View[int64](cell)[0] != want {
					return errBroken
				}
				want = mix(want, 0, 1)
				return r.push(cell, zero, 1)(s)
			}})
		}
		r.ok(last.Wait(r.Context()))
	})
}

func ended(f *scheduler.Future) bool {
	select {
	case <-f.Done():
		return true
	default:
		return false
	}
}

func TestManyProducersLoseAndRepeatNothing(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		const producers, each = 16, 500
		cells, zero, s := r.host(8*producers*each), r.host(8), r.scheduler(0)
		var all sync.WaitGroup
		for p := range producers {
			all.Go(func() {
				var previous *scheduler.Future
				for i := p * each; i < (p+1)*each; i++ {
					next := task{Priority: i % 7, Run: r.push(cells.Slice(8*i, 8*i+8), zero, 1)}
					if i%3 == 0 {
						next.After = futures{previous}
					}
					previous = s.Submit(r.Context(), next)
				}
			})
		}
		all.Wait()
		s.Close()
		for i := range producers * each {
			r.holdsDigits(cells.Slice(8*i, 8*i+8), 1)
		}
	})
}

func TestATaskThatRacesWithCloseEitherRunsOrIsRefused(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		s := r.scheduler(0)
		var ran, succeeded atomic.Int64
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				for {
					err := s.Submit(r.Context(), task{Run: func(device.Stream) error { ran.Add(1); return nil }}).Wait(r.Context())
					if err != nil {
						if !errors.Is(err, device.ErrClosed) {
							r.Error(err)
						}
						return
					}
					succeeded.Add(1)
				}
			})
		}
		for ran.Load() < 100 {
			time.Sleep(time.Millisecond)
		}
		s.Close()
		atClose := ran.Load()
		all.Wait()
		if succeeded.Load() != atClose || ran.Load() != atClose {
			r.Fatalf("%d had run at Close, %d in the end, and %d succeeded", atClose, ran.Load(), succeeded.Load())
		}
	})
}

func TestASchedulerSharesACappedPool(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		p := r.pool(1)
		s := scheduler.New(p, scheduler.Options{})
		defer s.Close()
		lease := r.get(p)
		defer lease.Release()
		f := s.Submit(r.Context(), task{Run: r.launch("empty")})
		r.is(f.Wait(briefly(r)), context.DeadlineExceeded)
		lease.Release()
		r.ok(f.Wait(r.Context()))
		r.get(p).Release()
	})
}

func TestAClosedPoolFailsTasks(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		p := r.pool(0)
		s := scheduler.New(p, scheduler.Options{})
		defer s.Close()
		r.ok(p.Close())
		r.is(s.Submit(context.Background(), task{Run: r.launch("empty")}).Wait(r.Context()), device.ErrClosed)
	})
}

func TestAnIdleSchedulerSleeps(t *testing.T) {
	asleep := regexp.MustCompile(`\[chan receive\]:\n.*\(\*manager\)\.run\(`)
	onEachDevice(t, func(r *rig) {
		r.ok(r.scheduler(0).Submit(r.Context(), task{Run: r.launch("empty")}).Wait(r.Context()))
		stacks := make([]byte, 1<<20)
		for range 1000 {
			if asleep.Match(stacks[:runtime.Stack(stacks, true)]) {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		r.Fatal("the manager never blocked")
	})
}
