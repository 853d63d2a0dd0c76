package runtime_test

import (
	"context"
	"errors"
	"io"
	"math"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golaunch/golaunch/runtime"
)

func TestForallCoversEachIndexOnce(t *testing.T) {
	runOn(t, []int{0}, 0, func(ctx context.Context, l *runtime.Locale) error {
		for _, bounds := range [][2]int{{0, 0}, {5, 2}, {3, 4}, {-7, 1000}, {math.MinInt, math.MaxInt}} {
			var ends sync.Map
			pieces := atomic.Int64{}
			ok(l.Forall(ctx, bounds[0], bounds[1], func(lo, hi int) error {
				assert(lo < hi, "[%d:%d] is empty", lo, hi)
				ends.Store(lo, hi)
				pieces.Add(1)
				return nil
			}))
			at := bounds[0]
			for range pieces.Load() {
				end, _ := ends.Load(at)
				at = end.(int)
			}
			assert(at == max(bounds[0], bounds[1]), "the pieces of %v end at %d", bounds, at)
		}
		return nil
	})
}

func TestForallUsesAllCores(t *testing.T) {
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(3))
	runOn(t, []int{0}, 0, func(ctx context.Context, l *runtime.Locale) error {
		var together sync.WaitGroup
		together.Add(3)
		return l.Forall(ctx, 0, 3, func(int, int) error {
			together.Done()
			together.Wait()
			return nil
		})
	})
}

func TestForallEndsAtTheFirstFailure(t *testing.T) {
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(2))
	runOn(t, []int{0}, 0, func(ctx context.Context, l *runtime.Locale) error {
		var pieces atomic.Int64
		err := l.Forall(ctx, 0, 100, func(int, int) error { pieces.Add(1); return io.EOF })
		assert(errors.Is(err, io.EOF) && pieces.Load() <= 2, "%d pieces gave %v", pieces.Load(), err)
		assertError(l.Forall(ctx, 0, 100, func(_, hi int) error { _ = make([]int, 50)[hi]; return nil }), "index out of range", "forall_test.go")
		ending, cancel := context.WithCancel(ctx)
		err = l.Forall(ending, 0, 100, func(int, int) error { cancel(); return nil })
		assert(errors.Is(err, context.Canceled), "the end of its context gave %v", err)
		return nil
	})
}
