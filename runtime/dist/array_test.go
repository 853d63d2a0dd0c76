package dist_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/dist"
	"github.com/golaunch/golaunch/runtime/runtimetest"
)

// These panic, since a test's locales are goroutines of their own.

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

func expectError(err error, phrases ...string) {
	for _, phrase := range phrases {
		expect(err != nil && strings.Contains(err.Error(), phrase), "got the error %v, want one with %q", err, phrase)
	}
}

func expectPanic(phrase string, f func()) {
	defer func() { expectError(fmt.Errorf("%v", recover()), phrase) }()
	f()
}

func errorOf[T any](_ T, err error) error { return err }

func run(t testing.TB, locales int, f func(context.Context, *runtime.Locale)) {
	t.Helper()
	runtimetest.Run(t, locales, func(ctx context.Context, l *runtime.Locale) error {
		f(ctx, l)
		return nil
	})
}

// everywhere runs f on jobs of several sizes, and on two teams at once whose order
// is not the job's.
func everywhere(t *testing.T, f func(context.Context, *runtime.Locale)) {
	for _, locales := range []int{1, 2, 5, 8} {
		t.Run(fmt.Sprint(locales, " locales"), func(t *testing.T) { run(t, locales, f) })
	}
	t.Run("teams", func(t *testing.T) {
		run(t, 7, func(ctx context.Context, l *runtime.Locale) {
			team := must(l.Split(ctx, min(l.ID%3, 1), -l.ID))
			f(ctx, team)
			check(team.Barrier(ctx))
			check(team.Close())
		})
	})
}

func randomIndices(random *rand.Rand, count, length int) []int {
	indices := make([]int, count)
	for k := range indices {
		indices[k] = random.IntN(length)
	}
	return indices
}

func TestScatterAndGatherFollowASlice(t *testing.T) {
	everywhere(t, func(ctx context.Context, l *runtime.Locale) {
		shared, own := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, uint64(l.ID)))
		for _, length := range []int{1, 3, 43, 1000} {
			a, model := must(dist.NewArray[[3]int8](ctx, l, length)), make([][3]int8, length)
			end := 0
			for id := range l.NumLocales {
				lo, hi := a.BoundsOf(id)
				expect(lo == end && (lo == hi || a.Owner(lo) == id && a.Owner(hi-1) == id), "locale %d has [%d:%d]", id, lo, hi)
				end = hi
			}
			for turn := range 3 {
				indices := randomIndices(shared, shared.IntN(200), length)
				values := make([][3]int8, len(indices))
				for k, i := range indices {
					values[k] = [3]int8{int8(turn), int8(k), 1}
					model[i] = values[k]
				}
				if turn%l.NumLocales == l.ID {
					check(a.Scatter(ctx, indices, values))
				}
				check(l.Barrier(ctx))
				indices = randomIndices(own, own.IntN(200), length)
				got := make([][3]int8, len(indices))
				check(a.Gather(ctx, indices, got))
				for k, i := range indices {
					expect(got[k] == model[i], "element %d of %d is %v, want %v", i, length, got[k], model[i])
				}
				check(l.Barrier(ctx))
			}
			check(a.Close(ctx))
		}
	})
}

func TestMoreIndicesThanOneBatch(t *testing.T) {
	for _, locales := range []int{2, 3} {
		run(t, locales, func(ctx context.Context, l *runtime.Locale) {
			const length = 600
			a := must(dist.NewArray[[4096]int64](ctx, l, length))
			if l.ID == 0 {
				indices, values, got := rand.Perm(length), make([][4096]int64, length), make([][4096]int64, length)
				for k := range values {
					values[k][4095] = int64(k)
				}
				check(errors.Join(a.Scatter(ctx, indices, values), a.Gather(ctx, indices, got)))
				expect(slices.Equal(got, values), "the values have changed")
			}
			check(a.Close(ctx))
		})
	}
}

func TestUnevenIndicesAndALongRunOfThem(t *testing.T) {
	run(t, 3, func(ctx context.Context, l *runtime.Locale) {
		const count = 10_000
		a, got := must(dist.NewArray[int](ctx, l, 3)), make([]int, 3)
		check(dist.ScatterAdd(ctx, a, append(slices.Repeat([]int{2}, count), 0), slices.Repeat([]int{1}, count+1)))
		check(errors.Join(l.Barrier(ctx), a.Gather(ctx, []int{2, 0, 1}, got), a.Close(ctx)))
		expect(slices.Equal(got, []int{3 * count, 3, 0}), "the sums are %v", got)
	})
}

func addsUp[T dist.Number](ctx context.Context, l *runtime.Locale) {
	const length, count, goroutines = 11, 300, 2
	updates := func(id, goroutine int) ([]int, []T) {
		random, values := rand.New(rand.NewPCG(uint64(id), uint64(goroutine))), make([]T, count)
		for k := range values {
			values[k] = T(random.IntN(200)) - 50
		}
		return randomIndices(random, count, length), values
	}
	a := must(dist.NewArray[T](ctx, l, length))
	var adders sync.WaitGroup
	errs := make([]error, goroutines)
	for goroutine := range goroutines {
		adders.Go(func() {
			indices, values := updates(l.ID, goroutine)
			errs[goroutine] = dist.ScatterAdd(ctx, a, indices, values)
		})
	}
	adders.Wait()
	check(errors.Join(errors.Join(errs...), l.Barrier(ctx)))
	want, got := make([]T, length), make([]T, length)
	for adder := range l.NumLocales * goroutines {
		indices, values := updates(adder/goroutines, adder%goroutines)
		for k, i := range indices {
			want[i] += values[k]
		}
	}
	check(errors.Join(a.Get(ctx, 0, got), a.Close(ctx)))
	expect(slices.Equal(got, want), "the sums of %T are %v, want %v", got, got, want)
}

func TestScatterAddOfEveryKindOfNumber(t *testing.T) {
	type mass float32
	everywhere(t, func(ctx context.Context, l *runtime.Locale) {
		for _, test := range []func(context.Context, *runtime.Locale){
			addsUp[int8], addsUp[uint16], addsUp[int32], addsUp[int], addsUp[uint64], addsUp[mass], addsUp[float64],
		} {
			test(ctx, l)
		}
	})
}

func TestCompareAndSwapHasOneWinner(t *testing.T) {
	everywhere(t, func(ctx context.Context, l *runtime.Locale) {
		const length = 40
		a, won := must(dist.NewArray[int64](ctx, l, length)), int64(0)
		for i := range length {
			if must(dist.CompareAndSwap(ctx, a, i, 0, int64(l.ID+1))) {
				won++
				expect(must(dist.Add(ctx, a, i, 100)) == int64(l.ID+1), "element %d does not hold its winner", i)
			}
		}
		expect(must(runtime.AllReduce(ctx, l, won, runtime.Sum)) == length, "some elements were won twice, or never")
		check(a.Close(ctx))
	})
}

func TestMistakesWithArraysAreNamed(t *testing.T) {
	run(t, 3, func(ctx context.Context, l *runtime.Locale) {
		a := must(dist.NewArray[int64](ctx, l, 9))
		lo, _ := a.Bounds()
		must(dist.Add(ctx, a, lo, 0)) // the next would take the short way
		expectError(a.Gather(ctx, []int{0, 9}, make([]int64, 2)), "Gather", "indices[1] is 9", "9 elements")
		expectError(a.Scatter(ctx, []int{0, 8, -1}, []int64{1, 1, 1}), "Scatter", "indices[2] is -1")
		expectError(dist.ScatterAdd(ctx, a, []int{0, 1}, []int64{1}), "2 indices and 1 values")
		expectError(errorOf(dist.CompareAndSwap(ctx, a, 9, 0, 1)), "CompareAndSwap", "outside")
		expectError(errorOf(dist.Add(ctx, a, -1, 1)), "outside")
		expectPanic("not on 3", func() { a.BoundsOf(3) })
		over, cancel := context.WithCancel(ctx)
		cancel()
		for _, err := range []error{errorOf(dist.Add(over, a, lo, 1)), dist.ScatterAdd(over, a, []int{lo}, []int64{1})} {
			expect(errors.Is(err, context.Canceled), "an ended context gives %v", err)
		}
		check(l.Barrier(ctx))
		expect(slices.Equal(a.Local(), []int64{0, 0, 0}), "a call that failed left %v", a.Local())

		check(a.Close(ctx))
		for _, err := range []error{
			errorOf(dist.Add(ctx, a, lo, 1)), errorOf(dist.CompareAndSwap(ctx, a, lo, 0, 1)),
			a.Gather(ctx, []int{0}, []int64{0}), a.Save(ctx, "closed.npy"),
		} {
			expect(errors.Is(err, device.ErrClosed), "a closed array gives %v", err)
		}
	})
}

func TestElementsOfNoSize(t *testing.T) {
	run(t, 3, func(ctx context.Context, l *runtime.Locale) {
		a, b := must(dist.NewArray[struct{}](ctx, l, 6)), must(dist.NewBox[struct{}](ctx, l, dist.Shape{Size: []int{6}, Halo: 1}))
		values := make([]struct{}, 2)
		check(errors.Join(a.Put(ctx, 3, values), a.Gather(ctx, []int{5, 0}, values), b.UpdateHalo(ctx), b.Get(ctx, []int{3}, []int{5}, values)))
		expect(len(a.Local()) == 2, "the block has %d elements", len(a.Local()))
		expectError(a.Save(ctx, "nothing.npy"), "holds no data")
	})
}
