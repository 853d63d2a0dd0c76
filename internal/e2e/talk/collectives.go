package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golaunch/golaunch/runtime"
)

func init() {
	cases["values"] = values
	cases["mismatches"] = mismatches
	cases["slices"] = sliceCollectives

	endings["cancelled-before"] = func() { afterCancel(cancelled(), 0) }
	endings["cancelled-during"] = func() { afterCancel(briefly(), 400*time.Millisecond) }
	endings["panicking"] = func() {
		defer func() {
			expect((recover() != nil) == (l.ID == 0), "the panic is not on locale 0 alone")
			expectError(l.Barrier(ctx), "out of step")
		}()
		expectError(errorOf(runtime.AllReduce(ctx, l, 1, func(int, int) int { panic("combine") })), "locale 0", "panicked")
	}
}

// awkward makes numbers whose sum depends on the order of adding.
func awkward(id, i int) float64 {
	random := rand.New(rand.NewPCG(uint64(id), uint64(i)))
	return random.NormFloat64() * math.Pow(10, float64(random.IntN(16)))
}

func sumInOrder(i int) float64 {
	sum := awkward(0, i)
	for id := 1; id < l.NumLocales; id++ {
		sum += awkward(id, i)
	}
	return sum
}

// values uses only the collectives that work without UCX.
func values() {
	for i := range 20 {
		got := must(runtime.AllReduce(ctx, l, awkward(l.ID, i), runtime.Sum))
		expect(got == sumInOrder(i), "the sum is %v, not %v", got, sumInOrder(i))
	}
	digits := ""
	for id, text := range must(runtime.AllGather(ctx, l, strings.Repeat(strconv.Itoa(l.ID), l.ID*20000))) {
		expect(text == strings.Repeat(strconv.Itoa(id), id*20000), "locale %d's text changed", id)
		digits += strconv.Itoa(id)
	}
	expect(must(runtime.AllReduce(ctx, l, strconv.Itoa(l.ID), func(a, b string) string { return a + b })) == digits, "the fold is out of order")
	expect(must(runtime.AllReduce(ctx, l, l.ID, runtime.Max)) == last() && must(runtime.AllReduce(ctx, l, -l.ID, runtime.Min)) == -last(), "Min or Max is wrong")

	type settings struct {
		Zero, Nothing *int
		Table         map[string][]byte
	}
	for root := range l.NumLocales {
		want := settings{Zero: new(0), Table: map[string][]byte{"large": slices.Repeat([]byte{byte(root)}, 100_000)}}
		var own settings
		var pointer *int
		if l.ID == root {
			own, pointer = want, new(0)
		}
		expect(reflect.DeepEqual(must(runtime.Broadcast(ctx, l, root, own)), want), "the value of root %d changed", root)
		pointer = must(runtime.Broadcast(ctx, l, root, pointer))
		expect(pointer != nil && *pointer == 0, "a pointer to 0 came as %v", pointer)
	}
}

// mismatches has each locale in turn be the odd one. All must get an error, and
// the next collective must work.
func mismatches() {
	if l.NumLocales == 1 {
		return
	}
	gather := func() error { return errorOf(runtime.AllGather(ctx, l, 1)) }
	broadcast := func(root int) func() error {
		return func() error { return errorOf(runtime.Broadcast(ctx, l, root, 1)) }
	}
	for odd := range l.NumLocales {
		for _, pair := range []struct {
			usual, odd func() error
			want       string
		}{
			{gather, func() error { return l.Barrier(ctx) }, "called Barrier"},
			{gather, func() error { return errorOf(runtime.AllReduce(ctx, l, 1, runtime.Sum)) }, "called AllReduce of int"},
			{gather, func() error { return errorOf(runtime.AllGather(ctx, l, 1.0)) }, "called AllGather of float64"},
			{broadcast(0), broadcast(1), "called Broadcast of int, root 1"},
			{broadcast(0), broadcast(-1), "the root must be"},
			{gather, func() error { return errorOf(runtime.AllGather(ctx, l, gather)) }, "cannot send"},
		} {
			call := pair.usual
			if l.ID == odd {
				call = pair.odd
			}
			expectError(call(), pair.want)
			expect(must(runtime.AllReduce(ctx, l, 1, runtime.Sum)) == l.NumLocales, "the locales are out of step")
		}
	}
}

func sliceCollectives() {
	for _, length := range []int{0, 1, 100, 4097, 30001} {
		data := make([]float64, length)
		for i := range data {
			data[i] = awkward(l.ID, i)
		}
		check(runtime.AllReduceSlice(ctx, l, data, runtime.Sum))
		for i, got := range data {
			expect(got == sumInOrder(i), "element %d of %d is %v, not %v", i, length, got, sumInOrder(i))
		}
	}
	part := func(from, to int) []int32 { return slices.Repeat([]int32{int32(from), int32(to)}, (from+2*to)%4*30000) }
	out := make([][]int32, l.NumLocales)
	for to := range out {
		out[to] = part(l.ID, to)
	}
	for from, got := range must(runtime.AllToAll(ctx, l, out)) {
		expect(slices.Equal(got, part(from, l.ID)), "locale %d's part changed", from)
	}

	expectError(runtime.AllReduceSlice(ctx, l, []string{"a"}, runtime.Max), "holds pointers")
	if l.ID == last() {
		out = out[1:]
	}
	expectError(errorOf(runtime.AllToAll(ctx, l, out)), "give one for each")
	if l.NumLocales > 1 {
		data := slices.Repeat([]int{7}, 1+l.ID*50000)
		expectError(runtime.AllReduceSlice(ctx, l, data, runtime.Sum), "length 1,", "length 50001")
		expect(data[0] == 7, "a refused slice changed")
	}
}

// afterCancel has the last locale give up a collective to which locale 0 is late.
func afterCancel(ending context.Context, lateness time.Duration) {
	if l.ID == last() {
		expect(errors.Is(errorOf(runtime.AllReduce(ending, l, 100, runtime.Sum)), context.Canceled), "the collective ignores its context")
		expectError(errorOf(runtime.AllReduce(ctx, l, 1000, runtime.Sum)), "out of step")
		time.Sleep(lateness + time.Second) // the others must not need this one to leave
		return
	}
	if l.ID == 0 {
		time.Sleep(lateness)
	}
	// The first may still succeed, if it had the last locale's value by then.
	sum, err := runtime.AllReduce(ctx, l, 1, runtime.Sum)
	if err == nil {
		expect(lateness > 0 && sum == 100+last(), "the sum is %d", sum)
		err = l.Barrier(ctx)
	}
	expectError(err, fmt.Sprintf("locale %d gave up", last()), "out of step")
}
