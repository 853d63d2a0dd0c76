package runtime_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime"
)

// barrierUnless is a collective that one locale may skip.
var barrierUnless = runtime.Register("barrierUnless", func(ctx context.Context, l *runtime.Locale, skipper int) (struct{}, error) {
	if l.ID == skipper {
		return struct{}{}, nil
	}
	return struct{}{}, l.Barrier(ctx)
})

// led runs a program on locale 0 alone, as Main does.
func led(f program) program {
	return func(ctx context.Context, l *runtime.Locale) error {
		if l.ID != 0 {
			return nil
		}
		return f(ctx, l)
	}
}

func TestACollectiveThatCannotEndIsAnError(t *testing.T) {
	const why = "called Barrier, but not all locales did"
	for seed, nodes := range placements[1:] {
		runOn(t, nodes, uint64(seed), led(func(ctx context.Context, l *runtime.Locale) error {
			assertError(errorOf(barrierUnless.On(ctx, l, 1, -1)), why, "locale 0 is in On barrierUnless(locale 1)")
			return nil
		}))
		runOn(t, nodes, uint64(seed), led(func(ctx context.Context, l *runtime.Locale) error {
			assertError(errorOf(barrierUnless.OnAll(ctx, l, seed%2)), why)
			return nil
		}))
	}
}

func TestASlowCollectiveIsNoError(t *testing.T) {
	const slowness = 350 * time.Millisecond // several inquiries long
	for name, dawdle := range map[string]func(context.Context, *runtime.Locale){
		"asleep":       func(context.Context, *runtime.Locale) { time.Sleep(slowness) },
		"on a channel": func(context.Context, *runtime.Locale) { <-time.After(slowness) },
		"in a Recv with a deadline": func(ctx context.Context, l *runtime.Locale) {
			brief, cancel := context.WithTimeout(ctx, slowness)
			defer cancel()
			_, _ = runtime.Recv(brief, l, 1, 0, []int{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			runOn(t, []int{0, 1}, 0, led(func(ctx context.Context, l *runtime.Locale) error {
				var late sync.WaitGroup
				var lateErr error
				late.Go(func() { dawdle(ctx, l); lateErr = l.Barrier(ctx) })
				err := errorOf(barrierUnless.On(ctx, l, 1, -1))
				late.Wait()
				return errors.Join(err, lateErr)
			}))
		})
	}
}
