package runtime_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime"
)

func TestRecvAnyKeepsEachSendersOrder(t *testing.T) {
	const each = 40
	message := func(from, i int) []int32 { return slices.Repeat([]int32{int32(from), int32(i)}, i*i*i) }
	runEverywhere(t, func(ctx context.Context, l *runtime.Locale) error {
		for i := range each {
			ok(runtime.Send(ctx, l, 0, 3, message(l.ID, i)))
		}
		counts := make([]int, l.NumLocales)
		for i := 0; l.ID == 0 && i < each*l.NumLocales; i++ {
			from, data, err := runtime.RecvAny[int32](ctx, l, 3)
			assert(err == nil && slices.Equal(data, message(from, counts[from])), "message %d of locale %d differs: %v", counts[from], from, err)
			counts[from]++
		}
		return nil
	})
}

func TestRecvAnyTakesTheOldest(t *testing.T) {
	order := []int{2, 3, 1, 2}
	runOn(t, []int{0, 0, 1, 2}, 0, func(ctx context.Context, l *runtime.Locale) error {
		for _, sender := range order {
			switch l.ID {
			case sender:
				ok(errors.Join(runtime.Send(ctx, l, 0, 1, []int{sender}), runtime.Send(ctx, l, 0, 2, []int{})))
			case 0:
				must(runtime.Recv(ctx, l, sender, 2, []int{}))
			}
			ok(l.Barrier(ctx))
		}
		if l.ID == 0 {
			_, _, err := runtime.RecvAny[float64](ctx, l, 1)
			assertError(err, "another type than float64", "it stays")
			for _, sender := range order {
				from, data, err := runtime.RecvAny[int](ctx, l, 1)
				assert(err == nil && from == sender && data[0] == sender, "got %v from %d, not from %d: %v", data, from, sender, err)
			}
			brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			_, _, err = runtime.RecvAny[int](brief, l, 1)
			assert(errors.Is(err, context.DeadlineExceeded), "with no message it gave %v", err)
		}
		return l.Barrier(ctx)
	})
}

func TestRecvAnyNeverWaitsForTheDead(t *testing.T) {
	job := newJob([]int{0, 0, 1, 2}, 0)
	errs := job.Run(t.Context(), func(ctx context.Context, l *runtime.Locale) error {
		recvAny := func() (int, error) { from, _, err := runtime.RecvAny[int](ctx, l, 0); return from, err }
		switch l.ID {
		case 0:
			assert(must(recvAny()) == 2, "another locale has sent")
			assertError(errorOf(recvAny()), "locale 2 has gone")
			ok(runtime.Send(ctx, l, 3, 0, []int{}))
			assert(must(recvAny()) == 3, "another locale has sent")
			assertError(errorOf(recvAny()), "all other locales have gone")
		case 2:
			ok(runtime.Send(ctx, l, 0, 0, []int{}))
			job.Fabric.Kill(2)
		case 3:
			must(runtime.Recv(ctx, l, 0, 0, []int{}))
			ok(runtime.Send(ctx, l, 0, 0, []int{}))
		}
		return l.Close()
	})
	ok(errors.Join(errs...))
}
