package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/dist"
)

func init() {
	cases["arrays"] = func() {
		for _, length := range []int{0, 1, 7, 700_001} {
			arrayFollowsModel(length)
		}
	}
	cases["array-refusals"] = arrayRefusals
	cases["adds"] = adds
	cases["grids"] = func() {
		for _, shape := range [][3]int{{20, 5, 1}, {7, 3, 4}, {2, 1, 2}, {9, 40000, 1}, {6, 2, 0}, {0, 0, 1}} {
			gridHalos(shape[0], shape[1], shape[2])
		}
	}
}

// arrayFollowsModel has the locales take turns to Put, while all keep a copy.
func arrayFollowsModel(length int) {
	a, model := must(dist.NewArray[[3]int32](ctx, l, length)), make([][3]int32, length)
	lo, hi := a.Bounds()
	expect(hi-lo == length/l.NumLocales || hi-lo == length/l.NumLocales+1, "the block is [%d:%d] of %d", lo, hi, length)
	expect(must(runtime.AllReduce(ctx, l, hi-lo, runtime.Sum)) == length && a.Len() == length, "the blocks do not add up")
	expect(lo == hi || a.Owner(lo) == l.ID && a.Owner(hi-1) == l.ID, "Owner disagrees with Bounds")

	shared, own := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, uint64(l.ID)))
	span := func(random *rand.Rand) (from, to int) {
		from = random.IntN(length + 1)
		return from, from + random.IntN(length-from+1)
	}
	for turn := range 6 {
		from, to := span(shared)
		for i := from; i < to; i++ {
			model[i] = [3]int32{int32(turn), int32(i), 1}
		}
		if turn%l.NumLocales == l.ID {
			check(a.Put(ctx, from, model[from:to]))
		}
		check(l.Barrier(ctx))
		from, to = span(own)
		got := make([][3]int32, to-from)
		check(a.Get(ctx, from, got))
		expect(slices.Equal(got, model[from:to]) && slices.Equal(a.Local(), model[lo:hi]), "turn %d differs from the model", turn)
		check(l.Barrier(ctx))
	}
	check(a.Close(ctx))
}

func arrayRefusals() {
	expectError(errorOf(dist.NewArray[string](ctx, l, 1)), "holds pointers")
	expectError(errorOf(dist.NewArray[int](ctx, l, -1)), "not a possible size")
	expectError(errorOf(dist.NewArray[int](ctx, l, 1<<50)), "bytes of memory")
	expectError(errorOf(dist.NewGrid[int](ctx, l, 1<<25, 1<<25, 1)), "bytes of memory")
	expectError(errorOf(dist.NewGrid[int](ctx, l, 4, 4, -1)), "not a possible size")
	a, b := must(dist.NewArray[int64](ctx, l, 10)), must(dist.NewArray[int64](ctx, l, 10))
	expectError(a.Get(ctx, 8, make([]int64, 3)), "[8:11] is outside")
	expectError(a.Put(ctx, -1, make([]int64, 1)), "outside")
	expectError(errorOf(dist.Add(ctx, a, 10, 1)), "outside")
	expect(errors.Is(a.Get(cancelled(), 0, make([]int64, 10)), context.Canceled), "Get ignores its context")
	if l.NumLocales > 1 {
		expectError(errorOf(dist.NewArray[int](ctx, l, 5+l.ID)), "length 5", "length 6")
		if l.ID == 0 {
			a, b = b, a
		}
		expectError(a.Close(ctx), "same collectives")
		expectError(b.Close(ctx), "same collectives")
	}
	check(errors.Join(a.Close(ctx), a.Close(ctx), b.Close(ctx)))
	expect(errors.Is(a.Get(ctx, 0, make([]int64, 1)), device.ErrClosed) && len(a.Local()) == 0, "a closed array still works")
}

// adds draws tickets from every element, on several goroutines of every locale.
// No ticket may be drawn twice.
func adds() {
	const goroutines, each = 3, 40
	a := must(dist.NewArray[int64](ctx, l, l.NumLocales))
	for i := range l.NumLocales {
		tickets := make([]int64, goroutines*each)
		var drawers sync.WaitGroup
		for share := range slices.Chunk(tickets, each) {
			drawers.Go(func() {
				for j := range share {
					share[j] = must(dist.Add(ctx, a, i, 1))
				}
			})
		}
		drawers.Wait()
		for want, got := range slices.Sorted(slices.Values(slices.Concat(must(runtime.AllGather(ctx, l, tickets))...))) {
			expect(got == int64(want), "ticket %d of element %d is %d", want, i, got)
		}
	}
	expect(a.Local()[0] == int64(l.NumLocales*goroutines*each), "the count is %d", a.Local()[0])
	check(a.Close(ctx))
}

func gridHalos(rows, cols, halo int) {
	g := must(dist.NewGrid[int32](ctx, l, rows, cols, halo))
	lo, hi := g.Bounds()
	for step := range int32(3) {
		row := func(i int) []int32 {
			if i < 0 || i >= rows {
				return make([]int32, cols)
			}
			return slices.Repeat([]int32{step*1000 + int32(i) + 1}, cols)
		}
		for i := lo; i < hi; i++ {
			copy(g.Row(i), row(i))
		}
		check(g.UpdateHalo(ctx))
		for i := lo - halo; i < hi+halo; i++ {
			expect(slices.Equal(g.Row(i), row(i)), "row %d of %dx%d with halo %d is wrong in step %d", i, rows, cols, halo, step)
		}
	}
	check(g.Close(ctx))
	expect(errors.Is(g.UpdateHalo(ctx), device.ErrClosed), "a closed grid still works")
}
