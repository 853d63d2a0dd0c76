// Heat lets one plate cool, with a block of its rows on each locale's GPU or
// cores. A round of steps is replayed as a graph, and then the locales exchange
// halos. The result must equal one locale's, and match the exact answer.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("heat: ")
	rounds := flag.Int("rounds", 100, fmt.Sprintf("rounds of %d steps", stepsPerRound))
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("-rounds must be at least 1")
	}
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale, *rounds), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, locale *runtime.Locale, rounds int) error {
	dev, err := locale.Device()
	if err != nil {
		return err
	}
	// A row is wrong one step after its neighbour is, so a halo as deep as a round
	// is long keeps a locale's own rows right until the next exchange.
	grid, err := dist.NewGrid[float64](ctx, locale, side, side, stepsPerRound)
	if err != nil {
		return err
	}
	lo, hi := grid.Bounds()
	part, err := newPlate(dev, max(lo-stepsPerRound, 0), min(hi+stepsPerRound, side))
	if err != nil {
		return err
	}
	graph, err := dev.Scheduler.Record(func(add func(scheduler.Task) *scheduler.Future) { part.round(add) })
	if err != nil {
		return err
	}
	defer graph.Close()

	part.heat()
	start := time.Now()
	for range rounds {
		if err := dev.Scheduler.Submit(ctx, scheduler.Task{Name: "round", Run: graph.Replay}).Wait(ctx); err != nil {
			return err
		}
		if err := exchange(ctx, grid, part); err != nil {
			return err
		}
	}
	elapsed := since(start)

	parts, err := runtime.AllGather(ctx, locale, part.rows(lo, hi))
	if err = errors.Join(err, grid.Close(ctx)); err != nil || locale.ID != 0 {
		return err
	}
	cells := slices.Concat(parts...)
	elapsedAlone, err := check(ctx, dev, cells, rounds)
	if err != nil {
		return err
	}
	fmt.Printf("-nl %d on %s: %d steps in %v replayed, %v submitted on one locale, centre %v, result ok\n",
		locale.NumLocales, dev.Info().Name, rounds*stepsPerRound, elapsed, elapsedAlone, cells[side/2*side+side/2])
	return nil
}

func since(start time.Time) time.Duration { return time.Since(start).Round(10 * time.Microsecond) }

// exchange replaces the rows round a locale's own with those of their owners.
func exchange(ctx context.Context, grid *dist.Grid[float64], part *plate) error {
	lo, hi := grid.Bounds()
	for i := lo; i < hi; i++ {
		copy(grid.Row(i), part.rows(i, i+1))
	}
	err := grid.UpdateHalo(ctx)
	for i := part.first; i < part.end; i++ {
		copy(part.rows(i, i+1), grid.Row(i))
	}
	return err
}

// check solves the whole plate on this locale, submitting the tasks one by one.
func check(ctx context.Context, dev *runtime.Device, cells []float64, rounds int) (time.Duration, error) {
	whole, err := newPlate(dev, 0, side)
	if err != nil {
		return 0, err
	}
	whole.heat()
	start := time.Now()
	for range rounds {
		if err := whole.round(func(task scheduler.Task) *scheduler.Future { return dev.Scheduler.Submit(ctx, task) }).Wait(ctx); err != nil {
			return 0, err
		}
	}
	alone, elapsed := whole.rows(0, side), since(start)
	for i, want := range exact(rounds * stepsPerRound) {
		if cells[i] != alone[i] || math.Abs(cells[i]-want) > 1e-10 {
			return 0, fmt.Errorf("wrong result: row %d, column %d is %v; one locale gets %v, and the formula %v", i/side, i%side, cells[i], alone[i], want)
		}
	}
	return elapsed, nil
}
