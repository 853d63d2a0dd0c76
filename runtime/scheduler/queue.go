package scheduler

import (
	"slices"
	"sync/atomic"
)

// stack is a lock-free LIFO for many producers and one consumer. The consumer
// only ever takes the whole list, so there is no ABA problem.
type stack struct {
	head atomic.Pointer[Future]
	_    [120]byte // producers fight over this cache line and its neighbour
}

// sealed is the head of a stack that takes no more.
var sealed = new(Future)

// push reports whether the stack took f, and whether it was empty before.
func (s *stack) push(f *Future) (accepted, first bool) {
	for {
		head := s.head.Load()
		if head == sealed {
			return false, false
		}
		f.next = head
		if s.head.CompareAndSwap(head, f) {
			return true, head == nil
		}
	}
}

func (s *stack) holdsTasks() bool {
	head := s.head.Load()
	return head != nil && head != sealed
}

// detach empties the stack onto the end of batch, newest first, and leaves
// nil or sealed in its place.
func (s *stack) detach(batch []*Future, leave *Future) []*Future {
	if head := s.head.Load(); head == leave || head == sealed {
		return batch
	}
	for f := s.head.Swap(leave); f != nil; {
		batch = append(batch, f)
		f, f.next = f.next, nil
	}
	return batch
}

// ranked carries its own key, so that sifting touches no task.
type ranked struct {
	priority int
	order    uint64
	task     *Future
}

func rank(f *Future) ranked { return ranked{f.priority, f.order, f} }

func (a ranked) before(b ranked) bool {
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.order < b.order
}

// readyQueue is private to one manager and takes no lock. Tasks often arrive in
// the order that they should run in, and those bypass the heap.
type readyQueue struct {
	heap    maxHeap
	ordered int // entries of heap that restore has seen
	sorted  []ranked
	taken   int // entries of sorted that were popped
	retired int // entries that have ended since the last sweep
}

func (q *readyQueue) empty() bool { return len(q.heap) == 0 && len(q.sorted) == 0 }

// add must be followed by restore before the next top or pop.
func (q *readyQueue) add(f *Future) {
	entry := rank(f)
	if last := len(q.sorted) - 1; last < 0 || q.sorted[last].before(entry) {
		q.sorted = append(q.sorted, entry)
	} else {
		q.heap = append(q.heap, entry)
	}
}

func (q *readyQueue) restore() {
	q.heap.restore(q.ordered)
	q.ordered = len(q.heap)
}

// noteEnded counts a task that ended while it was queued, and drops all such
// tasks once they are many. Like add, it must be followed by restore.
func (q *readyQueue) noteEnded() {
	if q.retired++; 2*q.retired < len(q.heap)+len(q.sorted)-q.taken {
		return
	}
	isOver := func(entry ranked) bool { return entry.task.stage == over }
	*q = readyQueue{
		heap:   append(maxHeap(nil), slices.DeleteFunc(q.heap, isOver)...),
		sorted: append([]ranked(nil), slices.DeleteFunc(q.sorted[q.taken:], isOver)...),
	}
}

// first returns the top task after dropping those that have left the given
// stage, or nil.
func (q *readyQueue) first(wanted stage) *Future {
	for ; !q.empty(); q.pop() {
		if top := q.top(); top.stage == wanted {
			return top
		}
	}
	return nil
}

// countAlike returns how many of the next pops, up to most, are sure to give
// ready tasks of one kind. Reading them together also fetches them all at once.
func (q *readyQueue) countAlike(k kind, most int) (count int) {
	for _, entry := range q.sorted[q.taken:] {
		isNext := len(q.heap) == 0 || entry.before(q.heap[0])
		if count >= most || !isNext || entry.task.stage != ready || (kind{entry.task.name, entry.priority}) != k {
			break
		}
		count++
	}
	return count
}

func (q *readyQueue) heapLeads() bool {
	return len(q.sorted) == 0 || len(q.heap) > 0 && q.heap[0].before(q.sorted[q.taken])
}

func (q *readyQueue) top() *Future {
	if q.heapLeads() {
		return q.heap[0].task
	}
	return q.sorted[q.taken].task
}

func (q *readyQueue) pop() *Future {
	if q.heapLeads() {
		q.ordered--
		return q.heap.pop()
	}
	top := q.sorted[q.taken].task
	q.sorted[q.taken] = ranked{}
	if q.taken++; 2*q.taken >= len(q.sorted) {
		q.sorted, q.taken = slices.Delete(q.sorted, 0, q.taken), 0
	}
	return top
}

type maxHeap []ranked

// restore orders the entries that were appended after the first old ones.
func (h maxHeap) restore(old int) {
	if len(h)-old > old {
		for i := len(h)/2 - 1; i >= 0; i-- {
			h.sink(i, h[i])
		}
		return
	}
	for i := old; i < len(h); i++ {
		h.rise(i, h[i])
	}
}

func (h *maxHeap) pop() *Future {
	entries := *h
	last := len(entries) - 1
	top, moved := entries[0].task, entries[last]
	entries[last] = ranked{}
	*h = entries[:last]
	if last > 0 {
		h.sink(0, moved)
	}
	return top
}

func (h maxHeap) rise(i int, entry ranked) {
	for i > 0 && entry.before(h[(i-1)/2]) {
		h[i], i = h[(i-1)/2], (i-1)/2
	}
	h[i] = entry
}

func (h maxHeap) sink(i int, entry ranked) {
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(entry) {
			break
		}
		h[i], i = h[child], child
	}
	h[i] = entry
}
