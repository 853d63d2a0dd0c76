// Package alarms keeps a state machine's timers as plain data. The machine's
// driver needs only one real timer, and the simulation needs none.
package alarms

import (
	"container/heap"
	"time"
)

// Set is alarms that each have a key. Times count from any fixed moment. The zero
// value is empty.
type Set[K comparable] struct{ queue queue[K] }

// Set sets an alarm, or moves it.
func (s *Set[K]) Set(key K, at time.Duration) {
	s.Clear(key)
	if s.queue.position == nil {
		s.queue.position = map[K]int{}
	}
	heap.Push(&s.queue, alarm[K]{key, at})
}

// Clear removes an alarm, if it is set.
func (s *Set[K]) Clear(key K) {
	if position, found := s.queue.position[key]; found {
		heap.Remove(&s.queue, position)
	}
}

// Next returns the time of the earliest alarm.
func (s *Set[K]) Next() (at time.Duration, found bool) {
	if len(s.queue.alarms) == 0 {
		return 0, false
	}
	return s.queue.alarms[0].at, true
}

// TakeDue removes the earliest alarm if it is due.
func (s *Set[K]) TakeDue(now time.Duration) (key K, found bool) {
	if at, isSet := s.Next(); !isSet || at > now {
		return key, false
	}
	return heap.Pop(&s.queue).(alarm[K]).key, true
}

type alarm[K comparable] struct {
	key K
	at  time.Duration
}

// queue is a heap that knows where each key is.
type queue[K comparable] struct {
	alarms   []alarm[K]
	position map[K]int
}

func (q *queue[K]) Len() int           { return len(q.alarms) }
func (q *queue[K]) Less(i, j int) bool { return q.alarms[i].at < q.alarms[j].at }

func (q *queue[K]) Swap(i, j int) {
	q.alarms[i], q.alarms[j] = q.alarms[j], q.alarms[i]
	q.position[q.alarms[i].key], q.position[q.alarms[j].key] = i, j
}

func (q *queue[K]) Push(x any) {
	q.position[x.(alarm[K]).key] = len(q.alarms)
	q.alarms = append(q.alarms, x.(alarm[K]))
}

func (q *queue[K]) Pop() any {
	last := q.alarms[len(q.alarms)-1]
	q.alarms = q.alarms[:len(q.alarms)-1]
	delete(q.position, last.key)
	return last
}
