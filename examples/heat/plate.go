package main

import (
	"errors"
	"math"
	"slices"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

const (
	inner         = 256       // cells along a side, within an edge that stays at 0
	side          = inner + 2 // with the edge
	strips        = 4
	stepsPerRound = 20 // even, so that a round ends in the grid it began with
	rowBytes      = 8 * side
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

// plate is the rows from first to end on a device, where they last until the
// process exits. The outermost two are never relaxed.
type plate struct {
	dev        *runtime.Device
	first, end int
	kernel     device.Kernel
	grids      [2]device.Buffer
	host       device.Buffer // where the rows are between rounds
}

func newPlate(dev *runtime.Device, first, end int) (p *plate, err error) {
	p = &plate{dev: dev, first: first, end: end}
	for i := range p.grids {
		if p.grids[i], err = dev.Alloc((end - first) * rowBytes); err != nil {
			return nil, err
		}
	}
	if p.host, err = dev.AllocHost((end - first) * rowBytes); err != nil {
		return nil, err
	}
	p.kernel, err = dev.Load(relax)
	return p, err
}

// rows returns some rows on the host, by their numbers in the whole plate.
func (p *plate) rows(from, to int) []float64 {
	return device.View[float64](p.host)[(from-p.first)*side : (to-p.first)*side]
}

func (p *plate) heat() { copy(p.rows(p.first, p.end), exact(0)[p.first*side:]) }

// round adds a round's tasks, and returns one that follows them all. A strip
// waits only for itself and its neighbours in the step before.
func (p *plate) round(add func(scheduler.Task) *scheduler.Future) *scheduler.Future {
	load := add(scheduler.Task{Name: "load", Run: func(s device.Stream) error {
		return errors.Join(s.Copy(p.grids[0], p.host), s.Copy(p.grids[1], p.host))
	}})
	previous := slices.Repeat([]*scheduler.Future{load}, strips)
	relaxed := p.end - p.first - 2
	for step := range stepsPerRound {
		current := make([]*scheduler.Future, strips)
		for strip := range strips {
			from, to := 1+strip*relaxed/strips, 1+(strip+1)*relaxed/strips
			shape := device.Shape{Grid: device.Dim{X: to - from}, Block: device.Dim{X: inner}}
			current[strip] = add(scheduler.Task{
				Name:  "relax",
				After: previous[max(strip-1, 0):min(strip+2, strips)],
				Run: func(s device.Stream) error {
					return s.Launch(p.kernel, shape, p.grids[1-step%2], p.grids[step%2], device.Value(int32(from)))
				},
			})
		}
		previous = current
	}
	return add(scheduler.Task{Name: "store", After: previous, Run: func(s device.Stream) error { return s.Copy(p.host, p.grids[0]) }})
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
