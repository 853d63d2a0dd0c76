package main

// field is some of a cube's points, by their indices in the whole cube.
type field struct {
	data    []float64
	first   []int // the index of data[0]
	strides []int
}

// local is a box's own block with its halo. Inner loops take whole rows of it,
// since At checks every index.
func local(b *box) field {
	data, strides := b.Local()
	lo, _ := b.Bounds()
	return field{data, []int{lo[0] - 1, lo[1] - 1, lo[2] - 1}, strides}
}

// row returns some points from (i, j, k) on, along the last axis.
func (f field) row(i, j, k, length int) []float64 {
	return f.data[(i-f.first[0])*f.strides[0]+(j-f.first[1])*f.strides[1]+k-f.first[2]:][:length]
}

// weights is a stencil of 27 points: the centre, and its neighbours across the 6
// faces, the 12 edges and the 8 corners.
type weights struct{ centre, face, edge, corner float64 }

// weigh adds the stencil's value at each point of a row to sums.
func (f field) weigh(w weights, i, j, k int, sums []float64) {
	row := func(di, dj int) []float64 { return f.row(i+di, j+dj, k-1, len(sums)+2) }
	centre, north, south, east, west := row(0, 0), row(-1, 0), row(1, 0), row(0, 1), row(0, -1)
	ne, nw, se, sw := row(-1, 1), row(-1, -1), row(1, 1), row(1, -1)
	// A square of 9 points counts once for the point in its middle, and once each
	// for the points before and after it.
	var pending, fromLast float64
	for n, middle := range centre {
		sides, corners := north[n]+south[n]+east[n]+west[n], ne[n]+nw[n]+se[n]+sw[n]
		forNeighbours := w.face*middle + w.edge*sides + w.corner*corners
		if n >= 2 {
			sums[n-2] += pending + forNeighbours
		}
		pending, fromLast = fromLast+w.centre*middle+w.face*sides+w.edge*corners, forNeighbours
	}
}
