package main

import (
	"context"
	"fmt"
	"math"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

const (
	inner         = 256       // cells along a side, within an edge that stays at 0
	side          = inner + 2 // with the edge
	strips        = 4
	stepsPerRound = 20 // even, so that a round ends in the grid it began with
)

// relax sets each cell of a row to the mean of its neighbours. A block is a row.
var relax = device.Source{
	Name: "relax",
	CUDA: `extern "C" __global__ void relax(double *to, const double *from, int first_row) {
		int side = blockDim.x + 2, i = (first_row + blockIdx.x) * side + 1 + threadIdx.x;
		to[i] = (from[i - 1] + from[i + 1] + from[i - side] + from[i + side]) / 4;
	}`,
	Go: func(block device.Dim, args []device.Arg) {
		to, from := device.View[float64](args[0]), device.View[float64](args[1])
		first := (int(device.ValueOf[int32](args[2]))+block.X)*side + 1
		for i := first; i < first+inner; i++ {
			to[i] = (from[i-1] + from[i+1] + from[i-side] + from[i+side]) / 4
		}
	},
}

// plate's grids last until the process exits.
type plate struct {
	dev    device.Device
	kernel device.Kernel
	grids  [2]device.Buffer
}

func newPlate(dev device.Device) (p *plate, err error) {
	p = &plate{dev: dev}
	for i := range p.grids {
		if p.grids[i], err = dev.Alloc(8 * side * side); err != nil {
			return nil, err
		}
	}
	p.kernel, err = dev.Load(relax)
	return p, err
}

// round adds a round's tasks, and returns one that follows them all. A strip
// waits only for itself and its neighbours in the step before.
func (p *plate) round(add func(scheduler.Task) *scheduler.Future) *scheduler.Future {
	shape := device.Shape{Grid: device.Dim{X: inner / strips}, Block: device.Dim{X: inner}}
	var previous [strips]*scheduler.Future
	for step := range stepsPerRound {
		var current [strips]*scheduler.Future
		for strip := range strips {
			current[strip] = add(scheduler.Task{
				Name:  "relax",
				After: previous[max(strip-1, 0):min(strip+2, strips)],
				Run: func(s device.Stream) error {
					return s.Launch(p.kernel, shape, p.grids[1-step%2], p.grids[step%2], device.Value(int32(1+strip*inner/strips)))
				},
			})
		}
		previous = current
	}
	return add(scheduler.Task{After: previous[:]})
}

// exact is a sine hump, which keeps its form and shrinks by one factor each step.
func exact(steps int) []float64 {
	const angle = math.Pi / (side - 1)
	height, cells := math.Pow(math.Cos(angle), float64(steps)), make([]float64, side*side)
	for y := 1; y <= inner; y++ {
		for x := 1; x <= inner; x++ {
			cells[y*side+x] = height * math.Sin(angle*float64(x)) * math.Sin(angle*float64(y))
		}
	}
	return cells
}

func (p *plate) heat(ctx context.Context) error {
	for _, grid := range p.grids {
		if err := device.Write(ctx, p.dev, grid, exact(0)); err != nil {
			return err
		}
	}
	return nil
}

func (p *plate) check(ctx context.Context, steps int) error {
	cells := make([]float64, side*side)
	if err := device.Read(ctx, p.dev, cells, p.grids[0]); err != nil {
		return err
	}
	for i, want := range exact(steps) {
		if !(math.Abs(cells[i]-want) < 1e-10) { // NaN fails too
			return fmt.Errorf("wrong result: row %d, column %d is %v, not %v", i/side, i%side, cells[i], want)
		}
	}
	return nil
}
