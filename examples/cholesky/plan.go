package main

import (
	"context"
	"slices"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

// step runs one kernel, which writes the first of its tiles and reads the rest.
type step struct {
	kernel string
	tiles  []int
	after  []int
	// path is the work from the start of this step to the end of the whole
	// factorisation, along its longest chain of dependants.
	path int
}

// plan lists the steps in an order that would be right on one stream.
func plan(tiles int) []step {
	var steps []step
	lastWriter := map[int]int{}
	add := func(kernel string, tiles ...int) {
		s := step{kernel: kernel, tiles: tiles}
		// A tile is read only after its last write, so writers are all there is to wait for.
		for _, tile := range tiles {
			if writer, ok := lastWriter[tile]; ok {
				s.after = append(s.after, writer)
			}
		}
		lastWriter[tiles[0]] = len(steps)
		steps = append(steps, s)
	}
	for k := range tiles {
		add("potrf", tileIndex(k, k))
		for i := k + 1; i < tiles; i++ {
			add("trsm", tileIndex(i, k), tileIndex(k, k))
		}
		for i := k + 1; i < tiles; i++ {
			for j := k + 1; j <= i; j++ {
				add("gemm", tileIndex(i, j), tileIndex(i, k), tileIndex(j, k))
			}
		}
	}
	for i := range slices.Backward(steps) {
		steps[i].path += routines[steps[i].kernel].cost
		for _, earlier := range steps[i].after {
			steps[earlier].path = max(steps[earlier].path, steps[i].path)
		}
	}
	return steps
}

// submit returns the last step's future, which depends on all the others.
func submit(ctx context.Context, s *scheduler.Scheduler, steps []step, kernels map[string]device.Kernel, memory device.Buffer) *scheduler.Future {
	const tileBytes = 8 * tileSize * tileSize
	futures := make([]*scheduler.Future, len(steps))
	for i, step := range steps {
		var args []device.Arg
		for _, tile := range step.tiles {
			args = append(args, memory.Slice(tile*tileBytes, (tile+1)*tileBytes))
		}
		kernel, shape := kernels[step.kernel], routines[step.kernel].shape
		task := scheduler.Task{
			Name:     step.kernel,
			Priority: step.path,
			Run:      func(stream device.Stream) error { return stream.Launch(kernel, shape, args...) },
		}
		for _, earlier := range step.after {
			task.After = append(task.After, futures[earlier])
		}
		futures[i] = s.Submit(ctx, task)
	}
	return futures[len(futures)-1]
}
