package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

// Package dist's own tests try many more shapes, on a fabric in memory.
func init() {
	cases["bulk"] = func() { bulk(l) }
	cases["boxes"] = func() { boxes(l) }
	cases["array-teams"] = func() {
		team := must(l.Split(ctx, l.ID%2, -l.ID))
		bulk(team)
		boxes(team)
		check(team.Close())
	}
	endings["killed-owner"] = killedOwner
	endings["sized"] = sized
	endings["saving"] = saving
}

var ownSum = runtime.Register("ownSum", func(_ context.Context, _ *runtime.Locale, a *dist.Array[float64]) (sum float64, _ error) {
	for _, value := range a.Local() {
		sum += value
	}
	return sum, nil
})

func bulk(l *runtime.Locale) {
	const length = 10_007 // a prime, so that any step visits all
	a := must(dist.NewArray[float64](ctx, l, length))
	indices, values := make([]int, length), make([]float64, length)
	for k := range indices {
		indices[k] = k * (l.ID + 77) % length
		values[k] = float64(indices[k])
	}
	check(errors.Join(dist.ScatterAdd(ctx, a, indices, values), l.Barrier(ctx), a.Gather(ctx, indices, values)))
	for k, i := range indices {
		if values[k] != float64(i*l.NumLocales) {
			fail(fmt.Sprintf("element %d is %v", i, values[k]))
		}
	}
	neighbour := (l.ID + 1) % l.NumLocales
	lo, hi := a.BoundsOf(neighbour)
	sum := must(ownSum.On(ctx, l, neighbour, a))
	expect(sum == float64(l.NumLocales*(lo+hi-1)*(hi-lo)/2), "the block of locale %d adds up to %v", neighbour, sum)
	check(a.Close(ctx))
}

func boxes(l *runtime.Locale) {
	const rows, columns, halo = 7, 6, 3
	b := must(dist.NewBox[[1024]int32](ctx, l, dist.Shape{Size: []int{rows, columns}, Halo: halo, Periodic: []bool{true, true}}))
	if l.ID == 0 {
		all := make([][1024]int32, rows*columns)
		for i := range all {
			all[i][1023] = int32(i)
		}
		check(b.Put(ctx, []int{0, 0}, []int{rows, columns}, all))
	}
	check(errors.Join(l.Barrier(ctx), b.UpdateHalo(ctx)))
	lo, hi := b.Bounds()
	for i := lo[0] - halo; i < hi[0]+halo; i++ {
		for j := lo[1] - halo; j < hi[1]+halo; j++ {
			expect(int(b.At(i, j)[1023]) == (i+rows)%rows*columns+(j+columns)%columns, "[%d %d] is %d", i, j, b.At(i, j)[1023])
		}
	}
	check(b.Close(ctx))
}

// killedOwner kills the last locale while its neighbour waits for its halo.
func killedOwner() {
	a, b := must(dist.NewArray[int64](ctx, l, l.NumLocales)), must(dist.NewBox[int64](ctx, l, dist.Shape{Size: []int{l.NumLocales}, Halo: 1}))
	check(errors.Join(b.UpdateHalo(ctx), l.Barrier(ctx)))
	if l.ID == last() {
		time.Sleep(100 * time.Millisecond)
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		time.Sleep(time.Hour)
	}
	var err error
	for err == nil { // those further off go on for a while
		err = b.UpdateHalo(ctx)
	}
	gone := fmt.Sprintf("locale %d has gone", last())
	expectError(err, gone)
	expectError(errorOf(runtime.Recv(ctx, l, last(), 0, []int{0})), gone)
	expectError(dist.ScatterAdd(ctx, a, []int{l.ID, last()}, []int64{1, 1}), gone)
	expectError(a.Gather(ctx, []int{last()}, []int64{0}), gone)
	expectError(errorOf(dist.CompareAndSwap(ctx, a, last(), 0, 1)), gone)
	expectError(b.Get(ctx, []int{last()}, []int{last() + 1}, []int64{0}), gone)
	expectError(a.Save(ctx, "never.npy"), gone)
}

// sized makes each kind of array with TALK_MIB mebibytes in all, and prints the outcome.
func sized() {
	bytes := must(strconv.Atoi(os.Getenv("TALK_MIB"))) << 20
	type closer interface{ Close(context.Context) error }
	report := func(made closer, err error) {
		if err == nil {
			err = made.Close(ctx)
		}
		fmt.Println("outcome:", err)
	}
	report(dist.NewArray[byte](ctx, l, bytes))
	report(dist.NewBox[byte](ctx, l, dist.Shape{Size: []int{bytes >> 10, 1 << 10}}))
	report(dist.NewGrid[byte](ctx, l, bytes>>10, 1<<10, 0))
}

// saving saves a small array, and then a large one in its place, and prints the
// outcomes. What is there in the end must be one of the two.
func saving() {
	var saved int
	for _, length := range []int{100, 1 << 20} {
		a := must(dist.NewArray[int64](ctx, l, length))
		copy(a.Local(), slices.Repeat([]int64{7}, length))
		err := a.Save(ctx, "a.npy")
		if fmt.Println("outcome:", err); err == nil {
			saved = length
		}
		check(a.Close(ctx))
	}
	if saved > 0 {
		a := must(dist.LoadArray[int64](ctx, l, "a.npy"))
		expect(a.Len() == saved && slices.Min(a.Local()) == 7, "the file has %d elements, want %d", a.Len(), saved)
	}
}
