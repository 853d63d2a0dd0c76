// Triad measures memory bandwidth with STREAM's a = b + s*c, on each locale's
// GPU or cores, checks the result, and prints the job's total.
//
//	golaunch -nl 4 ./triad
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("triad: ")
	length := flag.Int("n", 0, "numbers in each array (default: enough to outgrow the caches)")
	repeats := flag.Int("repeats", 20, "passes to time")
	flag.Parse()
	if *length < 0 || *length > 1<<40 || *repeats < 1 {
		log.Fatal("-n must be from 0 to 2^40, and -repeats at least 1")
	}
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale, *length, *repeats), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

// traffic is bytes read and written, and the time that took.
type traffic struct {
	Bytes int
	Time  time.Duration
}

func (t traffic) gigabytesPerSecond() float64 { return float64(t.Bytes) / 1e9 / t.Time.Seconds() }

// alongside combines traffic that started at the same moment.
func alongside(a, b traffic) traffic { return traffic{a.Bytes + b.Bytes, max(a.Time, b.Time)} }

func run(ctx context.Context, locale *runtime.Locale, length, repeats int) error {
	dev, err := locale.Device()
	if err != nil {
		return err
	}
	if length == 0 {
		length = 1 << 24 / locale.NumLocal
		if dev.Info().Kind != device.CPU {
			length = 1 << 26 / max(1, locale.GPUSharers)
		}
	}
	arrays, err := newArrays(dev, length)
	if err != nil {
		return err
	}
	measure := func(name string, passes, arraysTouched int, pass func(device.Stream) error) (traffic, error) {
		start := time.Now()
		err := dev.Scheduler.Submit(ctx, scheduler.Task{Name: name, Run: func(s device.Stream) (err error) {
			for i := 0; i < passes && err == nil; i++ {
				err = pass(s)
			}
			return err
		}}).Wait(ctx)
		return traffic{passes * arraysTouched * arrays.a.Len(), time.Since(start)}, err
	}
	if _, err := measure("set up", 1, 0, func(s device.Stream) error {
		return errors.Join(arrays.fill(s), arrays.triad(s), arrays.copy(s))
	}); err != nil {
		return err
	}
	// Locales start each measurement together. Under --wrap they may have no way
	// to reach each other, which costs only the total.
	apart := locale.Barrier(ctx)
	copied, err := measure("copy", repeats, 2, arrays.copy)
	if err != nil {
		return err
	}
	apart = cmp.Or(apart, locale.Barrier(ctx))
	own, err := measure("triad", repeats, 3, arrays.triad)
	if err != nil {
		return err
	}
	total := own
	if apart == nil {
		if total, err = runtime.AllReduce(ctx, locale, own, alongside); err != nil {
			return err
		}
	}
	if err := arrays.check(ctx, dev); err != nil {
		return err
	}
	fmt.Printf("locale %d on %s: triad %.1f GB/s, copy %.1f GB/s (%.0f%%), result ok\n", locale.ID, dev.Info().Name,
		own.gigabytesPerSecond(), copied.gigabytesPerSecond(), 100*own.gigabytesPerSecond()/copied.gigabytesPerSecond())
	if locale.ID == 0 && apart != nil {
		log.Printf("no total: %v", apart)
	} else if locale.ID == 0 {
		fmt.Printf("job total: %.1f GB/s\n", total.gigabytesPerSecond())
	}
	return nil
}
