package runtime_test

import (
	"context"
	"fmt"
	"log"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

// scale multiplies one number in each block, on whichever device there is.
var scale = device.Source{
	Name: "scale",
	CUDA: `extern "C" __global__ void scale(double *x, double by) { x[blockIdx.x] *= by; }`,
	Go: func(block device.Dim, args []device.Arg) {
		device.View[float64](args[0])[block.X] *= device.ValueOf[float64](args[1])
	},
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	locale, err := runtime.Init()
	check(err)
	defer locale.Close()
	dev, err := locale.Device()
	check(err)
	kernel, err := dev.Load(scale)
	check(err)

	numbers := []float64{1, 2, 3}
	x, err := dev.Alloc(8 * len(numbers))
	check(err)
	defer x.Close()
	check(device.Write(ctx, dev, x, numbers))

	future := dev.Scheduler.Submit(ctx, scheduler.Task{Name: "scale", Run: func(s device.Stream) error {
		return s.Launch(kernel, device.Shape{Grid: device.Dim{X: len(numbers)}}, x, device.Value(10.0))
	}})
	check(future.Wait(ctx))
	check(device.Read(ctx, dev, numbers, x))
	fmt.Println(numbers)
	// Output: [10 20 30]
}

func ExampleAllReduce() {
	locale, err := runtime.Init()
	check(err)
	defer locale.Close()

	rowsDone := 250
	total, err := runtime.AllReduce(context.Background(), locale, rowsDone, runtime.Sum)
	check(err)
	if locale.ID == 0 {
		fmt.Println(total, "rows in all")
	}
	// Output: 250 rows in all
}
