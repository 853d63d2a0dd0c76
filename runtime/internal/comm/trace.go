package comm

import (
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/timeline"
	"github.com/golaunch/golaunch/runtime/trace"
)

// span is a range on the timeline of golaunch --trace, if there is one.
type span struct {
	row  *timeline.Row
	turn uint64
}

// What an arrow stands for.
const (
	arrowMessage = "message"
	arrowCall    = "call"
	arrowReply   = "reply"
)

func traceStart(name string) (s span) {
	if timeline.Process != nil {
		s.row, s.turn = timeline.Process.Begin(name, trace.Color(name))
	}
	return s
}

func (s span) end() {
	if s.row != nil {
		s.row.End(s.turn)
	}
}

// arrow adds one end of an arrow. Both locales know its number, from 1, so both
// give it the same ID.
func (s span) arrow(end timeline.ArrowEnd, what string, from, to int, number uint64) {
	if number > 0 {
		s.row.Arrow(end, what, fmt.Sprintf("%s-%d-%d-%d", what, from, to, number))
	}
}

func (s span) endSend(from, to int, serial uint64) {
	if s.row != nil {
		s.arrow(timeline.LeavesStart, arrowMessage, from, to, serial)
		s.end()
	}
}

func (s span) endRecv(from, to int, serial uint64) {
	if s.row != nil {
		s.arrow(timeline.ArrivesNow, arrowMessage, from, to, serial)
		s.end()
	}
}

func traceCalling(request []byte) span {
	if timeline.Process == nil {
		return span{}
	}
	name, _ := cutField(request)
	return traceStart(string(name))
}

func (s span) endCalling(caller, target, number int) {
	if s.row != nil {
		s.arrow(timeline.LeavesStart, arrowCall, caller, target, uint64(number))
		s.arrow(timeline.ArrivesNow, arrowReply, target, caller, uint64(number))
		s.end()
	}
}

func traceServing(name []byte, caller, target, number int) span {
	if timeline.Process == nil {
		return span{}
	}
	s := traceStart(fmt.Sprintf("%s, for locale %d", name, caller))
	s.arrow(timeline.ArrivesNow, arrowCall, caller, target, uint64(number))
	return s
}

func (s span) endServing(caller, target, number int) {
	if s.row != nil {
		s.arrow(timeline.LeavesNow, arrowReply, target, caller, uint64(number))
		s.end()
	}
}
