package scheduler

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
)

var errBroken = errors.New("broken")

func TestOnlyQuickTasksShareStreams(t *testing.T) {
	for pace, want := range map[time.Duration]int{0: 32, time.Millisecond: 1} {
		onModelGPU(t, 4, func(g *modelGPU) {
			most := 0
			g.asked = func(s *modelStream) {
				time.Sleep(pace)
				most, s.queue = max(most, len(s.queue)), nil
			}
			for range 2000 {
				g.submit("alike", "alike")
			}
			if g.settle(); most != want {
				t.Errorf("with tasks of %v a stream held up to %d, want %d", pace, most, want)
			}
		})
	}
}

func TestAChainIsQueuedAheadAsFarAsItsTasksAreShort(t *testing.T) {
	for each, want := range map[time.Duration]int{time.Microsecond: 33, 100 * time.Microsecond: 6, time.Millisecond: 1} {
		for _, queues := range []int{1, 8} {
			onModelGPU(t, queues, func(g *modelGPU) {
				last, most := g.chain("step", 200), 0
				g.holds("step")
				for g.round(each) {
					most = max(most, len(g.held()))
				}
				g.endedWith(last, nil)
				if most != want {
					t.Errorf("with tasks of %v and %d queues the GPU held up to %d, want %d", each, queues, most, want)
				}
			})
		}
	}
}

func TestAForkAndItsJoinAreOrderedOnTheDevice(t *testing.T) {
	onModelGPU(t, 8, func(g *modelGPU) {
		g.proveShort()
		top := g.submit("short", "top")
		left, right := g.submit("short", "left", top), g.submit("short", "right", top)
		bottom := g.submit("short", "bottom", left, nil, right)
		g.holds("bottom", "left", "right", "top")
		g.runAll(0)
		g.endedWith(bottom, nil)
		if got := strings.Join(g.ran, " "); got != "top right left bottom" && got != "top left right bottom" {
			t.Errorf("the order was %s", got)
		}
	})
}

func TestATaskEndsBeforeAFollowerOfAnotherNameOrIfAwaited(t *testing.T) {
	for _, name := range []string{"long", "short"} {
		onModelGPU(t, 8, func(g *modelGPU) {
			g.proveShort()
			first := g.submit("short", "first")
			if name == "short" {
				first.Done()
			}
			g.submit(name, "second", first)
			g.holds("first", "second")
			g.round(0)
			g.endedWith(first, nil)
			g.holds("second")
		})
	}
}

func TestWhatIsNotFollowed(t *testing.T) {
	for why, task := range map[string]Task{
		"an unknown name": {Name: "new", Run: queueKernel("first")},
		"a failed Run":    {Name: "short", Run: func(s device.Stream) error { return errors.Join(queueKernel("first")(s), errBroken) }},
		"host memory":     {Name: "short", Run: func(s device.Stream) error { s.(*modelStream).hostUses++; return queueKernel("first")(s) }},
	} {
		t.Run(why, func(t *testing.T) {
			onModelGPU(t, 8, func(g *modelGPU) {
				g.proveShort()
				g.submit("short", "second", g.m.Submit(context.Background(), task))
				g.holds("first")
			})
		})
	}
}

func TestAFaultSkipsTheFollowers(t *testing.T) {
	onModelGPU(t, 8, func(g *modelGPU) {
		g.proveShort()
		top := g.submit("short", "top")
		left, right := g.submit("left", "left", top), g.submit("right", "right", top)
		g.holds("left", "right", "top")
		g.fault = errBroken
		for _, f := range []*Future{top, left, right} {
			if g.endedWith(f, errBroken); f.err.skipped == (f == top) {
				t.Errorf("got %v", f.err)
			}
		}
	})
}

func TestCancellingAChainLeavesOnlyWhatTheDeviceHolds(t *testing.T) {
	onModelGPU(t, 8, func(g *modelGPU) {
		g.proveShort()
		ctx, cancel := context.WithCancel(context.Background())
		var last *Future
		for range 1000 {
			last = g.m.Submit(ctx, Task{Name: "short", After: []*Future{last}, Run: queueKernel("step")})
		}
		g.settle()
		cancel()
		g.endedWith(last, context.Canceled)
		if g.runAll(0); len(g.ran) != maxDepth+1 || g.m.unfinished != 0 {
			t.Errorf("%d tasks ran, and %d are left", len(g.ran), g.m.unfinished)
		}
	})
}

func TestAnUrgentTaskOvertakesAChain(t *testing.T) {
	for queues, mostRounds := range map[int]int{8: 1, 1: maxDepth + 2} {
		onModelGPU(t, queues, func(g *modelGPU) {
			g.proveShort()
			g.chain("short", 1000)
			g.settle()
			urgent := g.m.Submit(context.Background(), Task{Priority: 1, Run: queueKernel("urgent")})
			g.settle()
			for range mostRounds {
				g.round(0)
			}
			g.endedWith(urgent, nil)
		})
	}
}

func TestAQuickChainDoesNotHideTheEndOfOtherTasks(t *testing.T) {
	onModelGPU(t, 8, func(g *modelGPU) {
		g.proveShort()
		g.outruns = true
		last := g.chain("short", 1000)
		g.m.admit()
		for range 100 {
			g.m.step()
			g.m.admit()
		}
		urgent := g.m.Submit(context.Background(), Task{Priority: 1, Run: queueKernel("urgent")})
		for steps := 0; !urgent.ended(); steps++ {
			g.m.admit()
			if g.m.step(); steps > 3*maxDepth || last.ended() {
				t.Fatal("the manager has eyes only for the chain")
			}
		}
	})
}

func TestTheUrgentLaneIsOnlyForUrgentFollowers(t *testing.T) {
	onModelGPU(t, 8, func(g *modelGPU) {
		g.proveShort()
		high := g.m.Submit(context.Background(), Task{Name: "short", Priority: 1, After: []*Future{g.submit("short", "before")}, Run: queueKernel("high")})
		g.submit("short", "after", high)
		g.holds("after", "before", "high")
		g.streams = slices.DeleteFunc(g.streams, func(s *modelStream) bool { return !s.urgent })
		g.holds("high")
	})
}

// The device runs its streams in a random order, while tasks arrive, fail and
// are cancelled.
func TestRandomGraphsKeepTheirOrder(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		onModelGPU(t, 1+random.IntN(6), func(g *modelGPU) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			var all []*Future
			after, labels := map[*Future][]*Future{}, map[*Future]string{}
			for i := range 150 {
				task := Task{Name: fmt.Sprint(random.IntN(2)), Priority: random.IntN(3), Run: queueKernel(fmt.Sprint(i))}
				for range min(i, random.IntN(4)) {
					task.After = append(task.After, all[i-1-random.IntN(min(i, 6))])
				}
				own := context.Background()
				switch random.IntN(150) {
				case 0:
					task.Run = func(device.Stream) error { return errBroken }
				case 1, 2, 3:
					own = ctx
				case 4:
					cancel()
				}
				f := g.m.Submit(own, task)
				all, after[f], labels[f] = append(all, f), task.After, fmt.Sprint(i)
				for g.settle(); random.IntN(2) == 0 && len(g.streams) > 0; g.settle() {
					g.streams[random.IntN(len(g.streams))].advance()
				}
				for _, f := range all {
					if f.ended() && f.err == nil && !slices.Contains(g.ran, labels[f]) {
						t.Fatalf("seed %d: task %s ended before it ran", seed, labels[f])
					}
				}
			}
			g.runAll(0)
			for _, f := range all {
				place := slices.Index(g.ran, labels[f])
				if !f.ended() || (f.err == nil) != (place >= 0) {
					t.Fatalf("seed %d: task %s is at stage %d with %v, and ran as number %d", seed, labels[f], f.stage, f.err, place)
				}
				for _, dependency := range after[f] {
					if place >= 0 && !slices.Contains(g.ran[:place], labels[dependency]) {
						t.Fatalf("seed %d: task %s ran before %s", seed, labels[f], labels[dependency])
					}
				}
			}
		})
	}
}
