package dist

import (
	"context"
	"fmt"
	"math"
	"os"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/dist/internal/room"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// store is the memory of an array or box: one block on each locale, of which this
// locale has mapped those on its node.
type store[T any] struct {
	session *comm.Session
	kind    string // as errors name it
	handle  *codec.Handle
	number  int // the same on all locales

	segment fabric.Segment
	shared  []T         // the whole segment
	starts  map[int]int // of each block in it
	near    map[int][]T
	own     []T

	// The last user to leave a closed store unmaps it, so Close waits for none.
	users    atomic.Int64
	isClosed atomic.Bool
	unmapped sync.Once
	shortcut atomic.Pointer[shortcut[T]]
}

// shortcut leads to the own block without counting as a user, which would cost
// more than an atomic addition does. The block's addresses stay valid for as long
// as anybody has the shortcut.
type shortcut[T any] struct{ block []T }

// checkCount refuses a number of things of a size that no memory could hold.
func checkCount(count, size int) error {
	if count < 0 || count > math.MaxInt/4/max(size, 1) {
		return fmt.Errorf("%d is not a possible size; give one from 0 to what fits in memory", count)
	}
	return nil
}

// agreeOnRoom fails on all locales unless the bytes of each fit.
func agreeOnRoom(r *comm.Round, session *comm.Session, bytes int) error {
	_, err := r.Agree(room.Claim(session.Near()[0], bytes), nil, func(result []byte, claims [][]byte) ([]byte, error) { return result, room.Judge(claims) })
	return err
}

// allocate gives each locale a block of some length, and makes owner, which has
// the handle, known to the other locales. After an error, the store must be freed.
func (s *store[T]) allocate(r *comm.Round, owner server, length func(id int) int) error {
	id, width, page := s.session.ID, codec.For[T]().Width(), os.Getpagesize()
	if err := agreeOnRoom(r, s.session, length(id)*width); err != nil {
		return err
	}
	// Each block starts on a page of its own, so that its owner places it.
	starts, size := map[int]int{}, 0
	for _, id := range s.session.Near() {
		starts[id] = (size + width - 1) / width
		size = ((starts[id]+length(id))*width + page - 1) / page * page
	}
	return r.ShareSegment(max(size, page), starts[id]*width, length(id)*width, func(segment fabric.Segment) {
		s.number, s.segment, s.shared = r.Number(), segment, codec.Elements[T](segment.Memory())
		s.starts, s.near = starts, map[int][]T{}
		for id, start := range starts {
			s.near[id] = slices.Clip(s.shared[start:][:length(id)])
		}
		s.own = s.near[id]
		s.session.Handles().Add(s.handle, r.ID(), owner)
	})
}

// use keeps the blocks mapped until leave, unless it fails.
func (s *store[T]) use() error {
	s.users.Add(1)
	if s.isClosed.Load() {
		s.leave()
		return backend.Closed(s.kind)
	}
	return nil
}

func (s *store[T]) leave() {
	if s.users.Add(-1) == 0 && s.isClosed.Load() {
		s.unmapped.Do(s.unmap)
	}
}

func (s *store[T]) unmap() {
	cut := s.shortcut.Swap(nil)
	if cut == nil {
		s.segment.Close()
		return
	}
	s.segment.Detach()
	goruntime.AddCleanup(cut, fabric.Segment.Close, s.segment)
	if detached.Add(1)%mostDetached == 0 {
		go goruntime.GC()
	}
}

// mostDetached keeps a program that seldom collects garbage well below the
// kernel's limit on its mappings.
const mostDetached = 1024

var detached atomic.Int64

func (s *store[T]) openShortcut() {
	if s.shortcut.Load() == nil && s.use() == nil {
		s.shortcut.CompareAndSwap(nil, &shortcut[T]{s.own})
		s.leave()
	}
}

// local returns the own block, or nil once the store is closed.
func (s *store[T]) local() []T {
	if s.isClosed.Load() {
		return nil
	}
	return s.own
}

func (s *store[T]) free() {
	if s.segment != nil && s.use() == nil {
		s.session.Handles().Remove(s.handle)
		s.isClosed.Store(true)
		s.leave()
	}
}

func (s *store[T]) close(ctx context.Context, step string) error {
	if s.isClosed.Load() {
		return nil
	}
	defer s.free()
	return meet(ctx, s.session, step, s.number)
}

// meet is a barrier that matches only the same step on the same array, grid or box.
func meet(ctx context.Context, session *comm.Session, step string, number int) error {
	return session.Collective(ctx, signatureOf(step, number), func(r *comm.Round) error {
		_, err := r.Agree(nil, nil, nil)
		return err
	})
}

func signatureOf(step string, number int) comm.Signature {
	return comm.Signature{Name: step, Terms: "number", Numbers: [3]int{number}}
}

// agreeOnText fails on all locales if one has a problem, or its text is not locale 0's.
func agreeOnText(r *comm.Round, text string, problem error, advice string) error {
	_, err := r.Agree([]byte(text), problem, func(result []byte, texts [][]byte) ([]byte, error) {
		for id, other := range texts {
			if string(other) != string(texts[0]) {
				return nil, fmt.Errorf("locale 0 has %s, but locale %d has %s; %s", texts[0], id, other, advice)
			}
		}
		return result, nil
	})
	return err
}
