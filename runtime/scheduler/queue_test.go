package scheduler

import (
	"cmp"
	"container/heap"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/golaunch/golaunch/runtime/device"
)

// rapid draws a new seed for each run unless it is given one.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestHeapAgreesWithAStableSort(t *testing.T) {
	priorities := rapid.OneOf(rapid.IntRange(-2, 2), rapid.SampledFrom([]int{math.MinInt, math.MaxInt}), rapid.Int())
	rapid.Check(t, func(t *rapid.T) {
		var (
			q         readyQueue
			reference []*Future
			order     uint64
		)
		for range rapid.IntRange(1, 20).Draw(t, "rounds") {
			for _, priority := range rapid.SliceOfN(priorities, 0, 100).Draw(t, "batch") {
				order++
				f := &Future{priority: priority, order: order}
				q.add(f)
				reference = append(reference, f)
			}
			q.restore()
			slices.SortStableFunc(reference, func(a, b *Future) int { return cmp.Compare(b.priority, a.priority) })
			for range rapid.IntRange(0, len(reference)).Draw(t, "pops") {
				if top, got := q.top(), q.pop(); top != got || got != reference[0] {
					t.Fatalf("popped the wrong task, of priority %d; the right one has %d", got.priority, reference[0].priority)
				}
				reference = reference[1:]
			}
			if q.empty() != (len(reference) == 0) {
				t.Fatalf("empty is %v with %d tasks left", q.empty(), len(reference))
			}
		}
	})
}

func TestStackKeepsEachProducersOrder(t *testing.T) {
	const producers, each = 16, 2000
	var s stack
	for p := range producers {
		go func() {
			for i := range uint64(each) {
				s.push(&Future{priority: p, order: i})
			}
		}()
	}
	var next [producers]uint64
	for seen := 0; seen < producers*each; runtime.Gosched() {
		for _, f := range slices.Backward(s.detach(nil, nil)) {
			if f.order != next[f.priority] {
				t.Fatalf("producer %d's task %d came in place of %d", f.priority, f.order, next[f.priority])
			}
			next[f.priority]++
			seen++
		}
	}
	if extra := s.detach(nil, sealed); len(extra) > 0 {
		t.Errorf("%d tasks too many", len(extra))
	}
	if accepted, _ := s.push(new(Future)); accepted {
		t.Error("a sealed stack took a task")
	}
}

// lockedHeap is the usual alternative: container/heap behind a mutex.
type lockedHeap struct {
	sync.Mutex
	tasks []*Future
	count uint64
}

func (h *lockedHeap) Len() int      { return len(h.tasks) }
func (h *lockedHeap) Swap(i, j int) { h.tasks[i], h.tasks[j] = h.tasks[j], h.tasks[i] }
func (h *lockedHeap) Push(f any)    { h.tasks = append(h.tasks, f.(*Future)) }

func (h *lockedHeap) Less(i, j int) bool {
	a, b := h.tasks[i], h.tasks[j]
	return a.priority > b.priority || a.priority == b.priority && a.order < b.order
}

func (h *lockedHeap) Pop() any {
	last := h.tasks[len(h.tasks)-1]
	h.tasks = h.tasks[:len(h.tasks)-1]
	return last
}

// One task's whole way: pushed by a producer, ordered, and popped by the consumer.
func BenchmarkIntake(b *testing.B) {
	for _, producers := range []int{1, 4, 16} {
		b.Run(fmt.Sprintf("producers=%d/stack", producers), func(b *testing.B) {
			m := &manager{Scheduler: &Scheduler{wake: make(chan struct{}, 1)}}
			intake(b, producers, func(f *Future) { m.hand(&m.submitted, f) }, func() bool {
				m.admit()
				return !m.ready.empty() && m.ready.pop() != nil
			})
		})
		b.Run(fmt.Sprintf("producers=%d/mutex", producers), func(b *testing.B) {
			h := new(lockedHeap)
			intake(b, producers, func(f *Future) {
				h.Lock()
				defer h.Unlock()
				h.count++
				f.order = h.count
				heap.Push(h, f)
			}, func() bool {
				h.Lock()
				defer h.Unlock()
				return h.Len() > 0 && heap.Pop(h) != nil
			})
		})
	}
}

func intake(b *testing.B, producers int, push func(*Future), pop func() bool) {
	tasks, random := make([]Future, b.N), rand.New(rand.NewPCG(1, 1))
	for i := range tasks {
		tasks[i].priority, tasks[i].run = random.IntN(1000), func(device.Stream) error { return nil }
		tasks[i].blockers.Store(1)
	}
	b.ResetTimer()
	for p := range producers {
		go func() {
			for i := p * len(tasks) / producers; i < (p+1)*len(tasks)/producers; i++ {
				push(&tasks[i])
			}
		}()
	}
	for popped := 0; popped < len(tasks); {
		if pop() {
			popped++
		} else {
			runtime.Gosched()
		}
	}
}
