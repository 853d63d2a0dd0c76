package dist_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/dist"
)

// indicesOf yields those of a region and its margin, last axis fastest.
func indicesOf(lo, hi []int, margin int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if len(lo) == 0 {
			yield(nil)
			return
		}
		for i := lo[0] - margin; i < hi[0]+margin; i++ {
			for rest := range indicesOf(lo[1:], hi[1:], margin) {
				if !yield(append([]int{i}, rest...)) {
					return
				}
			}
		}
	}
}

// numberOf counts a box's elements from 1. It gives 0 for an index that has none.
func numberOf(shape dist.Shape, index []int) (number int) {
	for axis, i := range index {
		size := shape.Size[axis]
		if shape.Periodic != nil && shape.Periodic[axis] && size > 0 {
			i = (i%size + size) % size
		}
		if i < 0 || i >= size {
			return 0
		}
		number = number*size + i
	}
	return number + 1
}

func randomShape(random *rand.Rand) dist.Shape {
	rank := 1 + random.IntN(4)
	shape := dist.Shape{Halo: random.IntN(6 - rank)}
	for range rank {
		shape.Size = append(shape.Size, []int{0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 9}[random.IntN(11)])
		shape.Periodic = append(shape.Periodic, random.IntN(2) == 0)
	}
	return shape
}

func fill(b *dist.Box[int32], factor int) {
	lo, hi := b.Bounds()
	shape := b.Shape()
	for index := range indicesOf(lo, hi, 0) {
		*b.At(index...) = int32(factor * numberOf(shape, index))
	}
}

func checkHalos(ctx context.Context, l *runtime.Locale, shape dist.Shape) {
	b := must(dist.NewBox[int32](ctx, l, shape))
	lo, hi := b.Bounds()
	data, _ := b.Local()
	boundary := int32(-1 - l.ID)
	for i := range data {
		data[i] = boundary
	}
	for factor := 1; factor <= 3; factor++ {
		fill(b, factor)
		check(b.UpdateHalo(ctx))
		at := 0
		for index := range indicesOf(lo, hi, shape.Halo) {
			want := int32(factor * numberOf(shape, index))
			if want == 0 {
				want = boundary
			}
			if data[at] != want || b.At(index...) != &data[at] {
				expect(false, "%v of %+v is %d, want %d", index, shape, data[at], want)
			}
			at++
		}
		expect(at == len(data), "Local has %d elements, want %d", len(data), at)
	}
	check(b.Close(ctx))
}

func TestHalosOfRandomShapes(t *testing.T) {
	everywhere(t, func(ctx context.Context, l *runtime.Locale) {
		random := rand.New(rand.NewPCG(3, uint64(l.NumLocales)))
		for range 40 {
			checkHalos(ctx, l, randomShape(random))
		}
	})
}

func TestHalosThatAreMessagesOfTheirOwn(t *testing.T) {
	for _, periodic := range [][]bool{nil, {true, true}} {
		run(t, 3, func(ctx context.Context, l *runtime.Locale) {
			checkHalos(ctx, l, dist.Shape{Size: []int{150, 100}, Halo: 100, Periodic: periodic})
		})
	}
}

func TestUpdateHaloWaitsOnlyForNeighbours(t *testing.T) {
	run(t, 4, func(ctx context.Context, l *runtime.Locale) {
		b := must(dist.NewBox[int32](ctx, l, dist.Shape{Size: []int{8}, Halo: 1}))
		if l.ID == 3 {
			must(runtime.Recv(ctx, l, 1, 0, []int{}))
		}
		check(b.UpdateHalo(ctx))
		if l.ID == 1 {
			check(runtime.Send(ctx, l, 3, 0, []int{}))
		}
		check(b.Close(ctx))
	})
}

func TestANeighbourInAnotherCollectiveIsAnError(t *testing.T) {
	for _, other := range []string{"barrier", "box"} {
		run(t, 4, func(ctx context.Context, l *runtime.Locale) {
			shape := dist.Shape{Size: []int{8}, Halo: 1}
			b, c := must(dist.NewBox[int32](ctx, l, shape)), must(dist.NewBox[int32](ctx, l, shape))
			step := b.UpdateHalo
			if l.ID == 2 {
				step = map[string]func(context.Context) error{"barrier": l.Barrier, "box": c.UpdateHalo}[other]
			}
			expectError(errors.Join(step(ctx), l.Barrier(ctx)), "same collectives")
		})
	}
}

var updateUnlessOn = runtime.Register("updateUnlessOn", func(ctx context.Context, l *runtime.Locale, id int) (bool, error) {
	b := must(dist.NewBox[int32](ctx, l, dist.Shape{Size: []int{8}, Halo: 1}))
	if l.ID == id {
		return false, nil
	}
	return true, b.UpdateHalo(ctx)
})

func TestANeighbourThatSkipsTheUpdateIsAnError(t *testing.T) {
	run(t, 4, func(ctx context.Context, l *runtime.Locale) {
		if l.ID == 0 {
			expectError(errorOf(updateUnlessOn.OnAll(ctx, l, 2)), "UpdateHalo")
		}
	})
}

func TestRegionsFollowAModel(t *testing.T) {
	everywhere(t, func(ctx context.Context, l *runtime.Locale) {
		random := rand.New(rand.NewPCG(4, uint64(l.NumLocales)))
		for turn := range 25 {
			shape := randomShape(random)
			region := func() (lo, hi []int) {
				for axis, size := range shape.Size {
					first, end := 0, size
					if shape.Periodic[axis] {
						first, end = -size, 2*size
					}
					from := first + random.IntN(max(end-first, 1))
					lo, hi = append(lo, from), append(hi, min(from+1+random.IntN(end-from+1), end))
				}
				return lo, hi
			}
			b, model := must(dist.NewBox[int32](ctx, l, shape)), map[int]int32{}
			lo, hi := region()
			var data []int32
			for index := range indicesOf(lo, hi, 0) {
				number := numberOf(shape, index)
				model[number], data = int32(number), append(data, int32(number))
			}
			if turn%l.NumLocales == l.ID {
				check(b.Put(ctx, lo, hi, data))
			}
			check(l.Barrier(ctx))
			lo, hi = region()
			var want []int32
			for index := range indicesOf(lo, hi, 0) {
				want = append(want, model[numberOf(shape, index)])
			}
			got := make([]int32, len(want))
			check(errors.Join(b.Get(ctx, lo, hi, got), b.Close(ctx)))
			expect(slices.Equal(got, want), "%v to %v of %+v is %v, want %v", lo, hi, shape, got, want)
		}
	})
}

func TestARegionLargerThanAMessage(t *testing.T) {
	run(t, 3, func(ctx context.Context, l *runtime.Locale) {
		b := must(dist.NewBox[[512]int32](ctx, l, dist.Shape{Size: []int{1, 75, 47}, Halo: 1}))
		if l.ID == 0 {
			data, got := make([][512]int32, 75*45), make([][512]int32, 74*45)
			for i := range data {
				data[i][511] = int32(i)
			}
			check(errors.Join(b.Put(ctx, []int{0, 0, 1}, []int{1, 75, 46}, data), b.Get(ctx, []int{0, 1, 1}, []int{1, 75, 46}, got)))
			expect(slices.Equal(got, data[45:]), "the region has changed")
		}
		check(b.Close(ctx))
	})
}

func TestMistakesWithBoxesAreNamed(t *testing.T) {
	run(t, 3, func(ctx context.Context, l *runtime.Locale) {
		refused := func(shape dist.Shape, phrases ...string) {
			expectError(errorOf(dist.NewBox[int32](ctx, l, shape)), phrases...)
		}
		refused(dist.Shape{}, "no axes")
		refused(dist.Shape{Size: []int{4, -1}}, "not a possible size")
		refused(dist.Shape{Size: []int{4}, Halo: -1}, "not a possible size")
		refused(dist.Shape{Size: []int{1 << 32, 1 << 32}}, "not a possible size")
		refused(dist.Shape{Size: []int{1 << 25, 1 << 25}}, "bytes of memory")
		refused(dist.Shape{Size: []int{4, 4}, Periodic: []bool{true}}, "2 axes in Size and 1 in Periodic")
		refused(dist.Shape{Size: []int{4, 4, 4, 4 + l.ID/2}}, "locale 0 has the shape {Size:[4 4 4 4]", "locale 2 has the shape {Size:[4 4 4 5]")
		refused(dist.Shape{Size: []int{4}, Periodic: []bool{l.ID == 1}}, "Periodic:[false]", "Periodic:[true]")
		expectError(errorOf(dist.NewBox[string](ctx, l, dist.Shape{Size: []int{4}})), "holds pointers")

		b := must(dist.NewBox[int32](ctx, l, dist.Shape{Size: []int{9, 2}, Halo: 1, Periodic: []bool{false, true}}))
		lo, hi := b.Bounds()
		expectPanic("is not on locale", func() { b.At(hi[0]+1, 0) })
		expectPanic("is not on locale", func() { b.At(lo[0], 3) }) // though that memory is the block's
		expectPanic("is not on locale", func() { b.At(lo[0]) })
		expectError(b.Get(ctx, []int{8, 0}, []int{10, 1}, make([]int32, 2)), "outside", "axis 0")
		expectError(b.Get(ctx, []int{0, math.MinInt}, []int{1, math.MaxInt}, nil), "outside", "axis 1")
		expectError(b.Put(ctx, []int{0, 0}, []int{2, 2}, make([]int32, 3)), "has 4 elements, and the slice 3")
		expectError(b.Put(ctx, []int{0}, []int{1}, make([]int32, 1)), "2 axes")
		check(errors.Join(b.Close(ctx), b.Close(ctx)))
		expect(errors.Is(b.UpdateHalo(ctx), device.ErrClosed), "a closed box still works")
		expectPanic("closed", func() { b.At(lo...) })
	})
}
