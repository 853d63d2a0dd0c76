package scheduler_test

import (
	"context"
	"fmt"
	"log"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
	"github.com/golaunch/golaunch/runtime/streampool"
)

func say(text string) func(device.Stream) error {
	return func(s device.Stream) error {
		return cpu.Go(s, func() error {
			_, err := fmt.Println(text)
			return err
		})
	}
}

func Example() {
	ctx := context.Background()
	pool := streampool.New(cpu.New(), streampool.Options{})
	defer pool.Close()
	s := scheduler.New(pool, scheduler.Options{})
	defer s.Close()

	load := s.Submit(ctx, scheduler.Task{Name: "load", Run: say("loaded")})
	solve := s.Submit(ctx, scheduler.Task{Name: "solve", After: []*scheduler.Future{load}, Run: say("solved")})
	fmt.Println(solve.Wait(ctx))
	// Output:
	// loaded
	// solved
	// <nil>
}

func ExampleScheduler_Record() {
	ctx := context.Background()
	pool := streampool.New(cpu.New(), streampool.Options{})
	defer pool.Close()
	s := scheduler.New(pool, scheduler.Options{})
	defer s.Close()

	graph, err := s.Record(func(add func(scheduler.Task) *scheduler.Future) {
		tick := add(scheduler.Task{Run: say("tick")})
		add(scheduler.Task{After: []*scheduler.Future{tick}, Run: say("tock")})
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer graph.Close()
	for range 2 {
		if err := s.Submit(ctx, scheduler.Task{Run: graph.Replay}).Wait(ctx); err != nil {
			log.Print(err)
		}
	}
	// Output:
	// tick
	// tock
	// tick
	// tock
}
