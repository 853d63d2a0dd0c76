package main

// field is some of a cube's points, by their indices in the whole cube.
type field struct {
	data       []float64
	origin     int // where the point (0, 0, 0) would be
	plane, row int // strides
}

func newField(data []float64, first []int, plane, row int) *field {
	return &field{data, -(first[0]*plane + first[1]*row + first[2]), plane, row}
}

// local is a box's own block with its halo. Inner loops use it in place of At,
// which checks every index.
func local(b *box) *field {
	data, strides := b.Local()
	lo, _ := b.Bounds()
	return newField(data, []int{lo[0] - 1, lo[1] - 1, lo[2] - 1}, strides[0], strides[1])
}

func (f *field) offset(i, j, k int) int { return f.origin + i*f.plane + j*f.row + k }

func (f *field) at(i, j, k int) float64 { return f.data[f.offset(i, j, k)] }

// weights is a stencil of 27 points: the centre, and its neighbours across the 6
// faces, the 12 edges and the 8 corners.
type weights [4]float64

func (f *field) weigh(w *weights, i, j, k int) float64 {
	d, p, r, c := f.data, f.plane, f.row, f.offset(i, j, k)
	beside := func(c int) float64 { return d[c-p] + d[c+p] + d[c-r] + d[c+r] }
	diagonal := func(c int) float64 { return d[c-p-r] + d[c-p+r] + d[c+p-r] + d[c+p+r] }
	faces := d[c-1] + d[c+1] + beside(c)
	edges := beside(c-1) + beside(c+1) + diagonal(c)
	corners := diagonal(c-1) + diagonal(c+1)
	return w[0]*d[c] + w[1]*faces + w[2]*edges + w[3]*corners
}
