// Package calls runs functions on other locales, and carries their results,
// errors and cancellation.
package calls

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/span"
)

// The kinds of message. The Tag of each is the call's number.
const (
	kindCall   = 1 | fabric.Hooked | fabric.Urgent // Check is for the Function
	kindCancel = 2 | fabric.Hooked | fabric.Urgent // Check is wantsEcho or 0
	kindEcho   = 4 | fabric.Hooked | fabric.Urgent // the call and all below it are cancelled
	kindReply  = 3 | fabric.Hooked                 // Check is replyFailed or 0
)

const (
	replyFailed = 1
	// maxOrphans bounds the calls that still run on a locale although their callers
	// have given up. The others are bounded by the goroutines that wait for them;
	// a limit on those would deadlock calls that nest.
	maxOrphans = 4096
)

// Function answers all calls. It may keep arg, and must not change its result
// later. The check is the caller's, for telling that both mean the same types.
type Function func(ctx context.Context, name []byte, check uint32, arg []byte) ([]byte, error)

// Service makes and answers the calls among the members of a port.
type Service struct {
	self     int
	port     fabric.Port
	function Function

	anyThrottled atomic.Int32 // how many members have maxOrphans

	// The hooks take this lock, so its holder must not call the port.
	mu      sync.Mutex
	running map[callID]*served
	orphans map[int]int   // by member
	idle    chan struct{} // closed when no call runs, if not nil
	closed  bool
	cascades
}

// callID is a call's number and the member at its other end, in one word, which
// makes a quicker key.
type callID uint64

const (
	numberBits = 44
	numberMask = 1<<numberBits - 1
)

func idOf(member, number int) callID { return callID(member)<<numberBits | callID(number)&numberMask }

func (id callID) member() int { return int(id >> numberBits) }
func (id callID) number() int { return int(id & numberMask) }

// New returns the service of a member, on the port that open makes.
func New(self int, open func(fabric.Hooks) fabric.Port, function Function) *Service {
	s := &Service{self: self, function: function, running: map[callID]*served{}, orphans: map[int]int{}}
	s.byChild, s.gone = map[callID]*cascade{}, map[int]bool{}
	s.port = open(fabric.Hooks{Message: s.take, Gone: s.cancelCallsOf})
	return s
}

// NewRequest begins the request for a call. The caller appends about room bytes of
// argument.
func NewRequest(name string, room int) []byte {
	return fabric.AppendField(make([]byte, 0, binary.MaxVarintLen32+len(name)+room), name)
}

// numbers counts the process's calls, so that a trace can tell them all apart.
var numbers atomic.Int64

// Call sends a request from NewRequest, and returns the reply, in buffer if it fits.
func (s *Service) Call(ctx context.Context, to int, check uint32, request, buffer []byte) ([]byte, error) {
	field, _ := fabric.CutField(request)
	name := unsafe.String(unsafe.SliceData(field), len(field)) // the request outlasts its use
	if err := s.awaitFewerOrphans(ctx, name, to); err != nil {
		return nil, err
	}
	id := idOf(to, int(numbers.Add(1)))
	if parent := s.servedUnder(ctx); parent != nil {
		if err := parent.adopt(ctx, id); err != nil {
			return nil, err
		}
		defer parent.disown(id)
	}
	calling := span.Start(name)
	answer, err := s.port.Ask(ctx, name, to, fabric.Header{Kind: kindCall, Tag: id.number(), Check: check}, request, kindReply, buffer)
	if !answer.WasAsked {
		calling.End()
		return nil, err
	}
	if span.IsTracing() {
		calling.EndCalling(s.port.JobID(s.self), s.port.JobID(to), id.number())
	}
	switch {
	case err != nil:
		s.port.Control(func(c fabric.Control) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.countOrphans(c, to, +1)
			c.Tell(to, fabric.Header{Kind: kindCancel, Tag: id.number()}, nil)
		})
		return nil, err
	case answer.Check == replyFailed:
		return nil, decodeError(answer.Data)
	}
	return answer.Data, nil
}

func (s *Service) awaitFewerOrphans(ctx context.Context, name string, to int) (err error) {
	hasRoom := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.orphans[to] < maxOrphans
	}
	for err == nil && s.anyThrottled.Load() > 0 && !hasRoom() {
		err = s.port.Sleep(ctx, name, to, 0, hasRoom)
	}
	return err
}

// countOrphans needs the lock.
func (s *Service) countOrphans(c fabric.Control, member, change int) {
	wasThrottled := s.orphans[member] >= maxOrphans
	s.orphans[member] += change
	switch isThrottled := s.orphans[member] >= maxOrphans; {
	case isThrottled && !wasThrottled:
		s.anyThrottled.Add(1)
	case wasThrottled && !isThrottled:
		s.anyThrottled.Add(-1)
		c.Rouse()
	}
}

func (s *Service) take(c fabric.Control, from int, header fabric.Header, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch id := idOf(from, header.Tag); header.Kind {
	case kindCall:
		s.serve(id, header.Check, data)
	case kindCancel:
		s.cancel(c, id, header.Check == wantsEcho)
	case kindEcho:
		s.takeEcho(c, id)
	case kindReply: // that nobody waits for any more
		s.countOrphans(c, from, -1)
	}
}

// Close cancels the calls that still run here, and fails those that wait.
func (s *Service) Close(cause error) {
	s.port.Control(func(c fabric.Control) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
		for id := range s.running {
			s.cancel(c, id, false)
		}
		for child := range s.byChild {
			s.takeEcho(c, child)
		}
	})
	s.port.Close(cause)
}
