// Firstkernel measures GPU start-up as a job feels it: the time from a barrier
// until every locale has run one kernel.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

var empty = device.Source{
	Name:  "empty",
	Image: []byte(".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry empty() { ret; }"),
	Go:    func(device.Dim, []device.Arg) {},
}

func main() {
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, locale *runtime.Locale) error {
	if err := locale.Barrier(ctx); err != nil {
		return err
	}
	start := time.Now()
	dev, err := locale.Device()
	if err != nil {
		return err
	}
	kernel, err := dev.Load(empty)
	if err != nil {
		return err
	}
	first := scheduler.Task{Run: func(s device.Stream) error { return s.Launch(kernel, device.Shape{}) }}
	if err := dev.Scheduler.Submit(ctx, first).Wait(ctx); err != nil {
		return err
	}
	if err := locale.Barrier(ctx); err != nil {
		return err
	}
	if locale.ID == 0 {
		fmt.Printf("%d locales on %s with %d queues: first kernels after %d ms\n",
			locale.NumLocales, dev.Info().Kind, dev.Info().Queues, time.Since(start).Milliseconds())
	}
	return nil
}
