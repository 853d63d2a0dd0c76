package comm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Handler answers a call. It may keep arg, and must not change its result later.
// The check is the caller's, for telling that both mean the same types.
type Handler func(ctx context.Context, l Locale, check uint32, arg []byte) ([]byte, error)

var handlers = struct {
	sync.RWMutex
	byName map[string]Handler
}{byName: map[string]Handler{}}

// Handle makes this process answer calls of a name, unless it does already.
func Handle(name string, handler Handler) bool {
	handlers.Lock()
	defer handlers.Unlock()
	_, taken := handlers.byName[name]
	if !taken {
		handlers.byName[name] = handler
	}
	return !taken
}

// Unhandle undoes Handle.
func Unhandle(name string) {
	handlers.Lock()
	defer handlers.Unlock()
	delete(handlers.byName, name)
}

// NewCall begins the request for a call. The caller appends about room bytes of
// argument.
func NewCall(name string, room int) []byte {
	return appendField(make([]byte, 0, binary.MaxVarintLen32+len(name)+room), name)
}

func appendField[Text string | []byte](to []byte, field Text) []byte {
	return append(binary.AppendUvarint(to, uint64(len(field))), field...)
}

func cutField(from []byte) (field, rest []byte) {
	length, n := binary.Uvarint(from)
	return from[n:][:length], from[n:][length:]
}

const (
	replyFailed = 1
	// maxOrphans bounds the calls that still run on a peer although their callers
	// have given up. The others are bounded by the goroutines that wait for them;
	// a limit on those would deadlock calls that nest.
	maxOrphans = 4096
)

type callState struct {
	running   map[int]context.CancelFunc // the peer's calls on this locale
	orphans   int
	throttled operations // callers that wait for fewer orphans
}

// remoteError is an error from another process. Only its text travels, so it
// matches a sentinel by the text of its innermost cause.
type remoteError struct{ text, cause string }

func (e *remoteError) Error() string { return e.text }

func (e *remoteError) Is(target error) bool { return target.Error() == e.cause }

func encodeError(err error) []byte {
	cause := err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	innermost := cause.Error()
	if passedOn, ok := errors.AsType[*remoteError](cause); ok {
		innermost = passedOn.cause
	}
	return append(appendField(nil, innermost), err.Error()...)
}

func decodeError(encoded []byte) error {
	cause, text := cutField(encoded)
	return &remoteError{text: string(text), cause: string(cause)}
}

// call returns the reply, in buffer if it fits, and the call's number.
func (e *endpoint) call(ctx context.Context, to int, check uint32, request, buffer []byte) (reply []byte, number int, err error) {
	e.mu.Lock()
	defer e.unlock()
	p, err := e.reach(to)
	for err == nil && p.orphans >= maxOrphans && p.absence() == nil {
		turn := e.newOperation(p, fabric.Header{}, nil)
		p.throttled.push(turn)
		if err = e.conclude(ctx, turn); err == nil {
			err = e.closed
		}
	}
	if err != nil {
		return nil, 0, err
	}
	e.calls++
	number = e.calls
	e.calling++
	defer func() { e.calling-- }()
	answer := e.post(p, fabric.Header{Kind: kindReply, Tag: number}, buffer, true)
	defer e.recycle(answer)
	if err := e.conclude(ctx, e.startSend(p, fabric.Header{Kind: kindCall, Tag: number, Check: check}, request)); err != nil {
		answer.unlist()
		return nil, 0, err
	}
	e.wait(ctx, answer)
	switch {
	case answer.err != nil:
		p.orphans++
		e.tell(p, fabric.Header{Kind: kindCancel, Tag: number}, nil)
		return nil, number, answer.err
	case answer.header.Check == replyFailed:
		return nil, number, decodeError(answer.data)
	}
	return answer.data, number, nil
}

// conclude waits for an operation of which only the outcome matters.
func (e *endpoint) conclude(ctx context.Context, op *operation) error {
	e.wait(ctx, op)
	err := op.err
	e.recycle(op)
	return err
}

func (e *endpoint) takeReply(p *peer, m message, op *operation) {
	if op != nil {
		e.complete(op, m)
		return
	}
	if p.orphans--; p.orphans < maxOrphans {
		p.throttled.each(func(turn *operation) { e.finish(turn, nil) })
	}
}

func (e *endpoint) serve(p *peer, call message) {
	if e.closed != nil {
		return // the bye answers it
	}
	ctx, cancel := context.WithCancel(context.Background())
	if p.running == nil {
		p.running = map[int]context.CancelFunc{}
	}
	p.running[call.header.Tag] = cancel
	e.serving++
	e.readied = true
	go e.run(ctx, p, call)
}

var errGoexit = errors.New("the function ended its goroutine without returning")

func (e *endpoint) run(ctx context.Context, p *peer, call message) {
	growStack()
	name, arg := cutField(call.data)
	span := traceServing(name, p.id, e.id, call.header.Tag)
	reply, err := []byte(nil), errGoexit
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v\n\n%s", problem, debug.Stack())
		}
		span.endServing(p.id, e.id, call.header.Tag)
		e.answer(p, call.header.Tag, reply, err)
	}()
	handlers.RLock()
	handler := handlers.byName[string(name)]
	handlers.RUnlock()
	if handler == nil {
		err = errors.New("it is not registered there; register it at package level in every locale's program")
		return
	}
	reply, err = handler(ctx, e.owner, call.header.Check, arg)
}

// growStack has a new goroutine's stack grow while there is little to move.
// Halfway through a reply, that took longer than the rest of the call.
//
//go:noinline
func growStack() {
	var room [3 << 10]byte
	runtime.KeepAlive(&room)
}

func (e *endpoint) answer(p *peer, number int, reply []byte, err error) {
	header := fabric.Header{Kind: kindReply, Tag: number}
	if err != nil {
		header.Check, reply = replyFailed, encodeError(err)
	}
	e.mu.Lock()
	e.tell(p, header, reply)
	e.flush()
	p.running[number]()
	delete(p.running, number)
	if e.serving--; e.serving == 0 {
		e.noteServed()
	}
	if e.unlock(); !e.watching.Load() {
		e.Wake() // the next call is likely to follow at once
	}
}

// awaitCalls lets the running calls reply, since one of them may be what told
// the program to close.
func (e *endpoint) awaitCalls() {
	served := make(chan struct{})
	e.mu.Lock()
	if e.served = served; e.serving == 0 {
		e.noteServed()
	}
	e.mu.Unlock()
	awaitBriefly(served)
}

func (e *endpoint) noteServed() {
	if e.served != nil {
		close(e.served)
		e.served = nil
	}
}
