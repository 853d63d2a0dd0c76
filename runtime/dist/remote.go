package dist

import (
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// access performs an operation on a locale's block.
func (s *store[T]) access(ctx context.Context, o operation, owner int, numbers []int, values []T) error {
	if err := s.use(); err != nil {
		return err
	}
	defer s.leave()
	if err := s.reach(ctx, owner); err != nil {
		return err
	}
	if block, isNear := s.near[owner]; isNear {
		perform(o, block, numbers, values)
		return nil
	}
	q := newRequest[T](make([]int64, requestWords[T](o, len(numbers), len(values))), o, s.handle.ID(), len(numbers), len(values))
	copy(q.numbers, numbers)
	copy(q.values, values)
	return s.ask(ctx, owner, q, values)
}

// reach also fails for a co-locale that has gone. Its block outlives it, but a
// program should fail the same way wherever its locales are.
func (s *store[T]) reach(ctx context.Context, owner int) error {
	if err := s.session.Reach(ctx, owner); err != nil {
		return err
	}
	return s.session.Absence(owner)
}

// request asks another node for an operation. Its parts are filled in place, and
// each begins at a multiple of 8 bytes: the name of the call, a preamble, the
// numbers, and the values if the operation takes any.
type request[T any] struct {
	operation operation
	handle    uint64
	room      []int64
	encoded   []byte
	numbers   []int
	values    []T
}

type preamble struct {
	handle          uint64
	numbers, values int64
}

const preambleBytes = 24

// callNames has the start of each operation's request.
var callNames [operationCount][]byte

func init() {
	for o := range operationCount {
		name := "dist." + operations[o].name
		callNames[o] = comm.NewCall(name, 0)
		padding := roundUp(len(callNames[o])) - len(callNames[o])
		comm.Handle(name, func(_ context.Context, l comm.Locale, _ uint32, arg []byte) ([]byte, error) {
			return answer(comm.Of(l), o, arg[padding:])
		})
	}
}

func roundUp(bytes int) int { return (bytes + 7) &^ 7 }

func numberBytes(count int) int { return roundUp(count * codec.For[int]().Width()) }

// requestWords is the room that a request takes. It includes the values even if
// they are not sent, so that the answer can go there.
func requestWords[T any](o operation, numbers, values int) int {
	return (roundUp(len(callNames[o])) + preambleBytes + numberBytes(numbers) + roundUp(values*codec.For[T]().Width())) / 8
}

func newRequest[T any](room []int64, o operation, handle uint64, numbers, values int) request[T] {
	memory := codec.Bytes(room)
	at := roundUp(copy(memory, callNames[o]))
	at += copy(memory[at:], codec.Bytes([]preamble{{handle, int64(numbers), int64(values)}}))
	q := request[T]{operation: o, handle: handle, room: room, numbers: codec.Elements[int](memory[at:])[:numbers]}
	at += numberBytes(numbers)
	valueBytes := memory[at:][:values*codec.For[T]().Width()]
	q.values = codec.Elements[T](valueBytes)
	if operations[o].takesValues {
		at += len(valueBytes)
	}
	q.encoded = memory[:at]
	return q
}

// shorten keeps the first numbers of a request, and as many values.
func (q *request[T]) shorten(count int) {
	values := q.values
	*q = newRequest[T](q.room, q.operation, q.handle, count, count)
	if operations[q.operation].takesValues {
		copy(q.values, values)
	}
}

// ask puts the operation's results, if it has any, in results.
func (s *store[T]) ask(ctx context.Context, owner int, q request[T], results []T) error {
	var into []byte
	if operations[q.operation].givesValues {
		into = codec.Bytes(results)
	}
	if _, err := s.session.Call(ctx, owner, 0, q.encoded, into); err != nil {
		return fmt.Errorf("asking locale %d: %w", owner, err)
	}
	return nil
}

// server is an array or box, whatever its elements.
type server interface {
	serve(o operation, numbers []int, count int, values []byte) (results []byte, err error)
}

func answer(session *comm.Session, o operation, encoded []byte) ([]byte, error) {
	p, rest := codec.Elements[preamble](encoded)[0], encoded[preambleBytes:]
	part, err := session.Handles().Find(p.handle)
	if err != nil {
		return nil, fmt.Errorf("the array or box: %w", err)
	}
	numbers := codec.Elements[int](rest)[:p.numbers]
	return part.(server).serve(o, numbers, int(p.values), rest[numberBytes(len(numbers)):])
}

func (s *store[T]) serve(o operation, numbers []int, count int, encoded []byte) ([]byte, error) {
	if err := s.use(); err != nil {
		return nil, err
	}
	defer s.leave()
	values := codec.Elements[T](encoded)
	if !operations[o].takesValues {
		values = make([]T, count)
	}
	perform(o, s.own, numbers, values)
	if !operations[o].givesValues {
		return nil, nil
	}
	return codec.Bytes(values), nil
}
