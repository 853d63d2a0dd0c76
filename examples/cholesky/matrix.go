package main

import (
	"math"
	"math/rand/v2"
)

// matrix holds the tiles on and below the diagonal, one after another.
type matrix struct {
	rows    int
	numbers []float64
}

func tileIndex(i, j int) int { return i*(i+1)/2 + j }

func newMatrix(tiles int) matrix {
	return matrix{tiles * tileSize, make([]float64, tileIndex(tiles, 0)*tileSize*tileSize)}
}

// each visits the lower triangle.
func (m matrix) each(visit func(i, j int, number *float64)) {
	for i := range m.rows {
		for j := range i + 1 {
			visit(i, j, &m.numbers[(tileIndex(i/tileSize, j/tileSize)*tileSize+i%tileSize)*tileSize+j%tileSize])
		}
	}
}

// randomMatrix is positive definite because its diagonal dominates.
func randomMatrix(tiles int, seed uint64) matrix {
	m, random := newMatrix(tiles), rand.New(rand.NewPCG(seed, 0))
	m.each(func(i, j int, number *float64) {
		if *number = random.Float64(); i == j {
			*number += float64(m.rows)
		}
	})
	return m
}

// residual is |A·x - L·Lᵀ·x| / |A·x| for a random x, which tests the whole
// factor without multiplying matrices.
func residual(a, l matrix) float64 {
	x, ax := make([]float64, a.rows), make([]float64, a.rows)
	for i := range x {
		x[i] = rand.NormFloat64()
	}
	a.each(func(i, j int, number *float64) {
		if ax[i] += *number * x[j]; i != j {
			ax[j] += *number * x[i]
		}
	})
	norm, ltx := dot(ax, ax), make([]float64, a.rows)
	l.each(func(i, j int, number *float64) { ltx[j] += *number * x[i] })
	l.each(func(i, j int, number *float64) { ax[i] -= *number * ltx[j] })
	return math.Sqrt(dot(ax, ax) / norm)
}
