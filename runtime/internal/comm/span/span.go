// Package span puts messages, calls and collectives on the timeline of
// golaunch --trace. Locales go by their IDs in the whole job.
package span

import (
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/timeline"
	"github.com/golaunch/golaunch/runtime/trace"
)

// Span is a range on the timeline, if there is one.
type Span struct {
	row  *timeline.Row
	turn uint64
}

// What an arrow stands for.
const (
	arrowMessage = "message"
	arrowCall    = "call"
	arrowReply   = "reply"
)

// Start begins a range.
func Start(name string) (s Span) {
	if timeline.Process == nil {
		return s
	}
	return start(name)
}

// start is apart, so that the test before it can be inlined.
func start(name string) (s Span) {
	s.row, s.turn = timeline.Process.Begin(name, trace.Color(name))
	return s
}

// IsTracing reports whether there is a timeline.
func IsTracing() bool { return timeline.Process != nil }

// End ends the range.
func (s Span) End() {
	if s.row != nil {
		s.row.End(s.turn)
	}
}

// arrow adds one end of an arrow. Both locales know its number, from 1, so both
// give it the same ID.
func (s Span) arrow(end timeline.ArrowEnd, what string, from, to int, number uint64) {
	if number > 0 {
		s.row.Arrow(end, what, fmt.Sprintf("%s-%d-%d-%d", what, from, to, number))
	}
}

// EndSend ends the range of a message that has left.
func (s Span) EndSend(from, to int, serial uint64) {
	if s.row != nil {
		s.arrow(timeline.LeavesStart, arrowMessage, from, to, serial)
		s.End()
	}
}

// EndRecv ends the range of a message that has arrived.
func (s Span) EndRecv(from, to int, serial uint64) {
	if s.row != nil {
		s.arrow(timeline.ArrivesNow, arrowMessage, from, to, serial)
		s.End()
	}
}

// EndCalling ends the range in which a caller has waited.
func (s Span) EndCalling(caller, target, number int) {
	if s.row != nil {
		s.arrow(timeline.LeavesStart, arrowCall, caller, target, uint64(number))
		s.arrow(timeline.ArrivesNow, arrowReply, target, caller, uint64(number))
		s.End()
	}
}

// StartServing begins the range in which a call runs. There must be a timeline.
func StartServing(name []byte, caller, target, number int) Span {
	s := start(fmt.Sprintf("%s, for locale %d", name, caller))
	s.arrow(timeline.ArrivesNow, arrowCall, caller, target, uint64(number))
	return s
}

// EndServing ends a range from StartServing.
func (s Span) EndServing(caller, target, number int) {
	if s.row != nil {
		s.arrow(timeline.LeavesNow, arrowReply, target, caller, uint64(number))
		s.End()
	}
}
