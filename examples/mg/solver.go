package main

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

// The benchmark's operators.
var (
	minusLaplacian = weights{8.0 / 3, 0, -1.0 / 6, -1.0 / 12}
	smoother       = weights{-3.0 / 8, 1.0 / 32, -1.0 / 64, 0}
	restriction    = weights{1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16}
)

type box = dist.Box[float64]

func cube(side int) dist.Shape {
	return dist.Shape{Size: []int{side, side, side}, Halo: 1, Periodic: []bool{true, true, true}}
}

// level has the solution, or a correction to it, and the residual.
type level struct{ u, r *box }

// solver looks for the u whose laplacian is v.
type solver struct {
	locale  *runtime.Locale
	v       *box
	levels  []level // each with half the side of the one before, down to 2
	fetched []float64
}

func newSolver(ctx context.Context, locale *runtime.Locale, u *box) (s *solver, err error) {
	s = &solver{locale: locale}
	side := u.Shape().Size[0]
	if s.v, err = newCharges(ctx, locale, side); err != nil {
		return nil, err
	}
	for ; side >= 2; side /= 2 {
		next := level{u: u}
		if len(s.levels) > 0 {
			if next.u, err = dist.NewBox[float64](ctx, locale, cube(side)); err != nil {
				return nil, err
			}
		}
		if next.r, err = dist.NewBox[float64](ctx, locale, cube(side)); err != nil {
			return nil, err
		}
		s.levels = append(s.levels, next)
	}
	return s, s.residual(ctx, s.levels[0], s.v)
}

// cycle is one V-cycle: down with the residual, and up with the corrections.
func (s *solver) cycle(ctx context.Context) error {
	for i, coarse := range s.levels[1:] {
		if err := s.restrict(ctx, coarse.r, s.levels[i].r); err != nil {
			return err
		}
		correction, _ := coarse.u.Local()
		clear(correction)
	}
	for i, fine := range slices.Backward(s.levels) {
		wanted := fine.r
		if i == 0 {
			wanted = s.v
		}
		if i < len(s.levels)-1 {
			if err := s.prolong(ctx, fine.u, s.levels[i+1].u); err != nil {
				return err
			}
		}
		if err := errors.Join(s.residual(ctx, fine, wanted), s.smooth(ctx, fine)); err != nil {
			return err
		}
	}
	return s.residual(ctx, s.levels[0], s.v)
}

func (s *solver) residual(ctx context.Context, of level, wanted *box) error {
	if err := of.u.UpdateHalo(ctx); err != nil {
		return err
	}
	u, v := local(of.u), local(wanted)
	return s.eachRow(ctx, of.r, func(i, j, k int, r []float64) {
		copy(r, v.row(i, j, k, len(r)))
		u.weigh(minusLaplacian, i, j, k, r)
	})
}

func (s *solver) smooth(ctx context.Context, of level) error {
	if err := of.r.UpdateHalo(ctx); err != nil {
		return err
	}
	r := local(of.r)
	return s.eachRow(ctx, of.u, func(i, j, k int, u []float64) { r.weigh(smoother, i, j, k, u) })
}

// restrict goes down a level. The coarse point i lies on the fine point 2i+1.
func (s *solver) restrict(ctx context.Context, coarse, fine *box) error {
	lo, hi := coarse.Bounds()
	for axis := range lo {
		lo[axis], hi[axis] = 2*lo[axis], 2*hi[axis]+1
	}
	r, err := s.fetch(ctx, fine, lo, hi)
	if err != nil {
		return err
	}
	return s.eachRow(ctx, coarse, func(i, j, k int, row []float64) {
		sums := make([]float64, 2*len(row)-1)
		r.weigh(restriction, 2*i+1, 2*j+1, 2*k+1, sums)
		for n := range row {
			row[n] = sums[2*n]
		}
	})
}

// prolong adds to each fine point the mean of the nearest coarse ones.
func (s *solver) prolong(ctx context.Context, fine, coarse *box) error {
	lo, hi := fine.Bounds()
	for axis := range lo {
		lo[axis], hi[axis] = (lo[axis]-1)>>1, (hi[axis]-1)>>1+1
	}
	z, err := s.fetch(ctx, coarse, lo, hi)
	if err != nil {
		return err
	}
	return s.eachRow(ctx, fine, func(i, j, k int, u []float64) {
		row := func(i, j int) []float64 { return z.row(i>>1, j>>1, lo[2], hi[2]-lo[2]) }
		a, b, c, d := row(i-1, j-1), row(i-1, j), row(i, j-1), row(i, j)
		square := func(k int) float64 { n := k>>1 - lo[2]; return a[n] + b[n] + c[n] + d[n] }
		for n := range u {
			u[n] += (square(k+n-1) + square(k+n)) / 8
		}
	})
}

// fetch copies a region of another level, whose blocks need not line up with this
// one's. The barriers keep it apart from the owners' writes.
func (s *solver) fetch(ctx context.Context, from *box, lo, hi []int) (field, error) {
	rows, columns := hi[1]-lo[1], hi[2]-lo[2]
	count := (hi[0] - lo[0]) * rows * columns
	s.fetched = slices.Grow(s.fetched[:0], count)[:count]
	err := errors.Join(s.locale.Barrier(ctx), from.Get(ctx, lo, hi, s.fetched), s.locale.Barrier(ctx))
	return field{s.fetched, lo, []int{rows * columns, columns}}, err
}

// eachRow updates the rows of this locale's block, on all its cores.
func (s *solver) eachRow(ctx context.Context, b *box, update func(i, j, k int, row []float64)) error {
	f := local(b)
	lo, hi := b.Bounds()
	return s.locale.Forall(ctx, lo[0], hi[0], func(from, to int) error {
		for i := from; i < to; i++ {
			for j := lo[1]; j < hi[1] && lo[2] < hi[2]; j++ {
				update(i, j, lo[2], f.row(i, j, lo[2], hi[2]-lo[2]))
			}
		}
		return nil
	})
}

// norm is the root of the residual's mean square.
func (s *solver) norm(ctx context.Context) (float64, error) {
	r, sum := s.levels[0].r, 0.0
	lo, hi := r.Bounds()
	for i := lo[0]; i < hi[0]; i++ {
		for j := lo[1]; j < hi[1]; j++ {
			for k := lo[2]; k < hi[2]; k++ {
				value := *r.At(i, j, k)
				sum += value * value
			}
		}
	}
	sum, err := runtime.AllReduce(ctx, s.locale, sum, runtime.Sum)
	return math.Sqrt(sum / math.Pow(float64(r.Shape().Size[0]), 3)), err
}
