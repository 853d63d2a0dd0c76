package main

import (
	"fmt"
	"math"

	"github.com/golaunch/golaunch/runtime/device"
)

const (
	tileSize  = 64
	patchSize = 16 // the side of the square that one block of gemm updates
)

// routines are named as in LAPACK. Their costs are in proportion to their arithmetic.
var routines = map[string]struct {
	onCPU func(device.Dim, []device.Arg)
	shape device.Shape
	cost  int
}{
	"potrf": {potrf, device.Shape{Block: device.Dim{X: tileSize}}, 1},
	"trsm":  {trsm, device.Shape{Block: device.Dim{X: tileSize}}, 3},
	"gemm": {gemm, device.Shape{
		Grid:  device.Dim{X: tileSize / patchSize, Y: tileSize / patchSize},
		Block: device.Dim{X: patchSize, Y: patchSize},
	}, 6},
}

var cudaSource = fmt.Sprintf("const int N = %d;", tileSize) + `
typedef double Row[N];

__device__ double dot(const double *x, const double *y, int n) {
	double sum = 0;
	for (int k = 0; k < n; k++) sum += x[k] * y[k];
	return sum;
}

extern "C" __global__ void potrf(Row *a) {
	int i = threadIdx.x;
	for (int j = 0; j < N; j++) {
		if (i == j) a[j][j] = sqrt(a[j][j] - dot(a[j], a[j], j));
		__syncthreads();
		if (i > j) a[i][j] = (a[i][j] - dot(a[i], a[j], j)) / a[j][j];
	}
}

extern "C" __global__ void trsm(Row *a, const Row *l) {
	int i = threadIdx.x;
	for (int j = 0; j < N; j++) a[i][j] = (a[i][j] - dot(a[i], l[j], j)) / l[j][j];
}

extern "C" __global__ void gemm(Row *c, const Row *a, const Row *b) {
	int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
	c[i][j] -= dot(a[i], b[j], N);
}`

func loadKernels(dev device.Device) (map[string]device.Kernel, error) {
	kernels := map[string]device.Kernel{}
	for name, routine := range routines {
		kernel, err := dev.Load(device.Source{Name: name, CUDA: cudaSource, Go: routine.onCPU})
		if err != nil {
			return nil, err
		}
		kernels[name] = kernel
	}
	return kernels, nil
}

type tile []float64

func (t tile) row(i int) []float64 { return t[i*tileSize:][:tileSize] }

func asTile(arg device.Arg) tile { return device.View[float64](arg) }

func dot(x, y []float64) (sum float64) {
	for k, xk := range x {
		sum += xk * y[k]
	}
	return sum
}

// solve finds the first n numbers of x in x·Lᵀ = row, in place.
func solve(row []float64, l tile, n int) {
	for j := range n {
		row[j] = (row[j] - dot(row[:j], l.row(j))) / l.row(j)[j]
	}
}

// potrf replaces a diagonal tile's lower triangle with its factor.
func potrf(_ device.Dim, args []device.Arg) {
	a := asTile(args[0])
	for i := range tileSize {
		row := a.row(i)
		solve(row, a, i)
		row[i] = math.Sqrt(row[i] - dot(row[:i], row))
	}
}

// trsm computes A = A·L⁻ᵀ.
func trsm(_ device.Dim, args []device.Arg) {
	for i := range tileSize {
		solve(asTile(args[0]).row(i), asTile(args[1]), tileSize)
	}
}

// gemm computes one patch of C = C - A·Bᵀ.
func gemm(block device.Dim, args []device.Arg) {
	c, a, b := asTile(args[0]), asTile(args[1]), asTile(args[2])
	for i := block.Y * patchSize; i < (block.Y+1)*patchSize; i++ {
		for j := block.X * patchSize; j < (block.X+1)*patchSize; j++ {
			c.row(i)[j] -= dot(a.row(i), b.row(j))
		}
	}
}
