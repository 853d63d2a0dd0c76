package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/runtime/device"
)

const (
	perBlock = 1024 // numbers; a GPU thread takes two, in one 16-byte access
	scalar   = 3.0
)

const cudaSource = `
extern "C" __global__ void fill(double *b, double *c) {
	size_t first = 2 * (blockIdx.x * (size_t)blockDim.x + threadIdx.x);
	for (size_t i = first; i < first + 2; i++) {
		b[i] = i;
		c[i] = i % 1021 + 1;
	}
}

extern "C" __global__ void triad(double2 *a, const double2 *b, const double2 *c, double s) {
	size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
	double2 x = b[i], y = c[i];
	a[i] = make_double2(x.x + s * y.x, x.y + s * y.y);
}`

// inputs are whole numbers, so that every device's result is exact.
func inputs(i int) (b, c float64) { return float64(i), float64(i%1021 + 1) }

func part(array device.Arg, block device.Dim) []float64 {
	return device.View[float64](array)[block.X*perBlock:][:perBlock]
}

func fillBlock(block device.Dim, args []device.Arg) {
	b, c := part(args[0], block), part(args[1], block)
	for i := range b {
		b[i], c[i] = inputs(block.X*perBlock + i)
	}
}

func triadBlock(block device.Dim, args []device.Arg) {
	a, b, c, s := part(args[0], block), part(args[1], block), part(args[2], block), device.ValueOf[float64](args[3])
	for i := range a {
		a[i] = b[i] + s*c[i]
	}
}

// arrays last until the process exits.
type arrays struct {
	a, b, c                 device.Buffer
	shape                   device.Shape
	fillKernel, triadKernel device.Kernel
}

func newArrays(dev device.Device, length int) (*arrays, error) {
	blocks := (length + perBlock - 1) / perBlock
	x := &arrays{shape: device.Shape{Grid: device.Dim{X: blocks}, Block: device.Dim{X: perBlock / 2}}}
	var err error
	for _, array := range []*device.Buffer{&x.a, &x.b, &x.c} {
		if *array, err = dev.Alloc(blocks * perBlock * 8); err != nil {
			return nil, errors.Join(err, errors.New("try a smaller -n"))
		}
	}
	if x.fillKernel, err = dev.Load(device.Source{Name: "fill", CUDA: cudaSource, Go: fillBlock}); err != nil {
		return nil, err
	}
	x.triadKernel, err = dev.Load(device.Source{Name: "triad", CUDA: cudaSource, Go: triadBlock})
	return x, err
}

func (x *arrays) fill(s device.Stream) error { return s.Launch(x.fillKernel, x.shape, x.b, x.c) }
func (x *arrays) copy(s device.Stream) error { return s.Copy(x.a, x.b) }

func (x *arrays) triad(s device.Stream) error {
	return s.Launch(x.triadKernel, x.shape, x.a, x.b, x.c, device.Value(scalar))
}

func (x *arrays) check(ctx context.Context, dev device.Device) error {
	length := x.a.Len() / 8
	window := make([]float64, min(length, 1<<21))
	for from := 0; from < length; from += len(window) {
		window = window[:min(len(window), length-from)]
		if err := device.Read(ctx, dev, window, x.a.Slice(8*from, x.a.Len())); err != nil {
			return err
		}
		for i, got := range window {
			if b, c := inputs(from + i); got != b+scalar*c {
				return fmt.Errorf("wrong result: a[%d] is %v, not %v", from+i, got, b+scalar*c)
			}
		}
	}
	return nil
}
