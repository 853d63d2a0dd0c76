package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

// The benchmark's random numbers: each is the last times the multiplier, in 46 bits.
const (
	seed       = 314159265
	multiplier = 1220703125 // 5 to the 13th
	mask       = 1<<46 - 1
)

// randomAfter returns the number that some steps lead to from the seed.
func randomAfter(steps int) uint64 {
	x := uint64(seed)
	for factor := uint64(multiplier); steps > 0; steps, factor = steps/2, factor*factor {
		if steps%2 == 1 {
			x *= factor
		}
	}
	return x & mask
}

// chargesOfEachSign is how many points get -1, and how many +1.
const chargesOfEachSign = 10

type point struct {
	Random  uint64
	I, J, K int
}

// extremes sorts some points, and drops all but the least and the greatest.
func extremes(points []point) []point {
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.Random, b.Random) })
	if len(points) <= 2*chargesOfEachSign {
		return points
	}
	return slices.Delete(points, chargesOfEachSign, len(points)-chargesOfEachSign)
}

// newCharges returns the right-hand side. Each point draws a random number in
// turn, and the least get -1 and the greatest +1.
func newCharges(ctx context.Context, locale *runtime.Locale, side int) (*box, error) {
	v, err := dist.NewBox[float64](ctx, locale, cube(side))
	if err != nil {
		return nil, err
	}
	var kept []point
	lo, hi := v.Bounds()
	for i := lo[0]; i < hi[0]; i++ {
		for j := lo[1]; j < hi[1]; j++ {
			x := randomAfter((i*side+j)*side + lo[2])
			for k := lo[2]; k < hi[2]; k++ {
				x = x * multiplier & mask
				if len(kept) < 2*chargesOfEachSign || x < kept[chargesOfEachSign-1].Random || x > kept[chargesOfEachSign].Random {
					kept = extremes(append(kept, point{x, i, j, k}))
				}
			}
		}
	}
	kept, err = runtime.AllReduce(ctx, locale, kept, func(a, b []point) []point { return extremes(slices.Concat(a, b)) })
	for rank := 0; rank < len(kept) && err == nil && locale.ID == 0; rank++ {
		p, charge := kept[rank], 1.0
		if rank < chargesOfEachSign {
			charge = -1
		}
		err = v.Put(ctx, []int{p.I, p.J, p.K}, []int{p.I + 1, p.J + 1, p.K + 1}, []float64{charge})
	}
	if err != nil {
		return nil, err
	}
	return v, locale.Barrier(ctx)
}
