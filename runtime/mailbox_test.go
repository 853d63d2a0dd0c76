package runtime_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
)

// The handler shares plain variables with the program, so the race detector checks
// when it runs.
func TestMailboxDeliversEachRoundInOrder(t *testing.T) {
	type item struct{ Round, Number int32 }
	runEverywhere(t, func(ctx context.Context, l *runtime.Locale) error {
		round, counts := int32(0), make([]int32, l.NumLocales)
		m := must(runtime.NewMailbox(ctx, l, func(from int, items []item) {
			for _, got := range items {
				assert(got == item{round, counts[from]}, "in round %d, item %d of locale %d is %v", round, counts[from], from, got)
				counts[from]++
			}
		}))
		for _, each := range []int32{10_000, 0, 1, 5_000} {
			for i := range each {
				for to := range l.NumLocales {
					ok(m.Post(ctx, to, item{round, i}))
				}
			}
			ok(m.Wait(ctx))
			for from, count := range counts {
				assert(count == each, "round %d has %d items of locale %d", round, count, from)
			}
			clear(counts)
			round++
		}
		ok(errors.Join(m.Close(ctx), m.Close(ctx)))
		assert(errors.Is(m.Post(ctx, 0, item{}), device.ErrClosed) && errors.Is(m.Wait(ctx), device.ErrClosed), "a closed mailbox still works")
		return nil
	})
}

// wide items fill a window quickly.
type wide [512]int

func TestWaitCoversWhatHandlersPost(t *testing.T) {
	const depth = 9
	runEverywhere(t, func(ctx context.Context, l *runtime.Locale) error {
		var m *runtime.Mailbox[wide]
		handled := 0
		m = must(runtime.NewMailbox(ctx, l, func(_ int, items []wide) {
			for i := range items {
				handled++
				level := items[i][0]
				for child := 0; child < 2 && level < depth; child++ {
					ok(m.Post(ctx, (l.ID+1+child*level)%l.NumLocales, wide{level + 1}))
				}
			}
		}))
		ok(errors.Join(m.Post(ctx, 0, wide{}), m.Wait(ctx)))
		total := must(runtime.AllReduce(ctx, l, handled, runtime.Sum))
		assert(total == l.NumLocales*(2<<depth-1), "%d items were handled", total)
		return m.Close(ctx)
	})
}

func TestPostWaitsForASlowTarget(t *testing.T) {
	const items, mostAhead = 4000, 9 * 64 // a window of batches, and one being filled
	var posted, handled atomic.Int64
	runOn(t, []int{0, 1}, 0, func(ctx context.Context, l *runtime.Locale) error {
		m := must(runtime.NewMailbox(ctx, l, func(_ int, items []wide) { handled.Add(int64(len(items))) }))
		if l.ID == 1 {
			time.Sleep(50 * time.Millisecond)
			assert(handled.Load() == 0, "the handler ran beside the program")
		} else {
			ok(l.Forall(ctx, 0, items, func(lo, hi int) error {
				for range hi - lo {
					ok(m.Post(ctx, 1, wide{}))
					ahead := posted.Add(1) - handled.Load()
					assert(ahead <= 2*mostAhead, "%d items are unhandled", ahead)
				}
				return nil
			}))
		}
		ok(errors.Join(l.Barrier(ctx), m.Close(ctx))) // the target must not need to come to Wait
		assert(handled.Load() == items, "%d items were handled", handled.Load())
		return nil
	})
}

func TestAPanicInAHandlerFailsWaitEverywhere(t *testing.T) {
	runEverywhere(t, func(ctx context.Context, l *runtime.Locale) error {
		last := l.NumLocales - 1
		m := must(runtime.NewMailbox(ctx, l, func(int, []wide) { panic("out of cheese") }))
		for i, err := 0, error(nil); i < 500 && err == nil; i++ {
			err = m.Post(ctx, last, wide{})
		}
		assertError(m.Wait(ctx), "handler failed", "out of cheese", "mailbox_test.go")
		assertError(m.Close(ctx), "out of cheese")
		return l.Barrier(ctx)
	})
}

func TestMailboxNamesALocaleThatDies(t *testing.T) {
	job := newJob([]int{0, 0, 1}, 0)
	ok(errors.Join(job.Run(t.Context(), func(ctx context.Context, l *runtime.Locale) (err error) {
		m := must(runtime.NewMailbox(ctx, l, func(int, []wide) {}))
		if l.ID == 2 {
			must(runtime.Recv(ctx, l, 1, 0, []int{}))
			job.Fabric.Kill(2)
			return nil
		}
		if l.ID == 1 {
			ok(runtime.Send(ctx, l, 2, 0, []int{}))
			for err == nil {
				err = m.Post(ctx, 2, wide{})
			}
			assertError(err, "locale 2 has gone")
		}
		assertError(m.Wait(ctx), "locale 2 has gone")
		return nil
	})...))
}

func TestMailboxRefusals(t *testing.T) {
	runOn(t, []int{0, 1}, 0, func(ctx context.Context, l *runtime.Locale) error {
		assertError(errorOf(runtime.NewMailbox(ctx, l, func(int, []string) {})), "holds pointers")
		assertError(errorOf(runtime.NewMailbox[int](ctx, l, nil)), "handle is nil")
		nesting := must(runtime.NewMailbox(ctx, l, func(int, []int) { assertError(l.Barrier(ctx), "must not call a collective") }))
		ok(errors.Join(nesting.Post(ctx, 0, 0), nesting.Close(ctx)))
		var m *runtime.Mailbox[int]
		m = must(runtime.NewMailbox(ctx, l, func(int, []int) { _ = m.Post(ctx, 1-l.ID, 0) }))
		assertError(m.Post(ctx, 2, 0), "only the locales from 0 to 1")
		assertError(m.Post(ctx, -1, 0), "only the locales from 0 to 1")
		if l.ID == 0 {
			assertError(m.Wait(ctx), "called Mailbox.Wait", "called Barrier")
		} else {
			assertError(l.Barrier(ctx), "called Mailbox.Wait", "called Barrier")
		}
		// Its handlers post for ever.
		ok(m.Post(ctx, 0, 0))
		brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		assertError(m.Close(brief), "deadline exceeded")
		return nil
	})
}

var postOne = runtime.Register("postOne", func(ctx context.Context, l *runtime.Locale, arg struct{ Boxes []*runtime.Mailbox[int] }) (*runtime.Mailbox[int], error) {
	return arg.Boxes[0], arg.Boxes[0].Post(ctx, 0, l.ID)
})

func TestAHandleArrivesAsTheReceiversOwn(t *testing.T) {
	runOn(t, []int{0, 0, 1}, 0, func(ctx context.Context, l *runtime.Locale) error {
		var senders atomic.Int64
		m := must(runtime.NewMailbox(ctx, l, func(from int, items []int) {
			assert(from == items[0], "locale %d posted to the part of locale %d", items[0], from)
			senders.Add(1)
		}))
		alone := must(runtime.NewMailbox(ctx, must(l.Split(ctx, l.ID, 0)), func(int, []int) {}))
		type argument = struct{ Boxes []*runtime.Mailbox[int] }
		if l.ID == 0 {
			for _, back := range must(postOne.OnAll(ctx, l, argument{[]*runtime.Mailbox[int]{m, nil}})) {
				assert(back == m, "another mailbox came back")
			}
			assertError(errorOf(postOne.On(ctx, l, 1, argument{[]*runtime.Mailbox[int]{alone}})), "a team without this locale")
		}
		ok(errors.Join(l.Barrier(ctx), m.Close(ctx)))
		assert(l.ID != 0 || senders.Load() == 3, "%d locales posted", senders.Load())
		assertError(errorOf(postOne.On(ctx, l, l.ID, argument{[]*runtime.Mailbox[int]{m}})), "it is closed")
		return nil
	})
}
