// Heat lets a plate cool, step by step. It runs the same tasks twice, submitted
// one by one and replayed as a graph, and checks both against the exact answer.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/golaunch/golaunch/runtime"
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
	plate, err := newPlate(dev)
	if err != nil {
		return err
	}
	cool := func(round func() *scheduler.Future) (time.Duration, error) {
		if err := plate.heat(ctx); err != nil {
			return 0, err
		}
		start := time.Now()
		for range rounds {
			if err := round().Wait(ctx); err != nil {
				return 0, err
			}
		}
		return time.Since(start).Round(10 * time.Microsecond), plate.check(ctx, rounds*stepsPerRound)
	}

	submit := func(task scheduler.Task) *scheduler.Future { return dev.Scheduler.Submit(ctx, task) }
	submitted, err := cool(func() *scheduler.Future { return plate.round(submit) })
	if err != nil {
		return err
	}

	graph, err := dev.Scheduler.Record(func(add func(scheduler.Task) *scheduler.Future) { plate.round(add) })
	if err != nil {
		return err
	}
	defer graph.Close()
	replayed, err := cool(func() *scheduler.Future { return submit(scheduler.Task{Name: "round", Run: graph.Replay}) })
	if err != nil {
		return err
	}
	fmt.Printf("locale %d on %s: %d steps in %v submitted, %v replayed, result ok\n",
		locale.ID, dev.Info().Name, rounds*stepsPerRound, submitted, replayed)
	return nil
}
