// Cholesky factors a matrix as a graph of tasks on tiles, with the critical
// path first, and checks the factor. Each locale works on a matrix of its own.
//
//	golaunch -nl 2 --trace cholesky.json ./cholesky
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/trace"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("cholesky: ")
	tiles := flag.Int("tiles", 20, fmt.Sprintf("tiles along one side, each of %d rows", tileSize))
	flag.Parse()
	if *tiles < 1 || *tiles > 256 {
		log.Fatal("-tiles must be from 1 to 256")
	}
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale, *tiles), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, locale *runtime.Locale, tiles int) error {
	dev, err := locale.Device()
	if err != nil {
		return err
	}
	kernels, err := loadKernels(dev)
	if err != nil {
		return err
	}
	original := randomMatrix(tiles, uint64(locale.ID))
	memory, err := dev.Alloc(8 * len(original.numbers))
	if err != nil {
		return err
	}
	defer memory.Close()
	if err := device.Write(ctx, dev, memory, original.numbers); err != nil {
		return err
	}

	steps := plan(tiles)
	start, span := time.Now(), trace.Start("factor")
	err = submit(ctx, dev.Scheduler, steps, kernels, memory).Wait(ctx)
	span.End()
	elapsed := time.Since(start)
	if err != nil {
		return err
	}

	defer trace.Start("check").End()
	factor := newMatrix(tiles)
	if err := device.Read(ctx, dev, factor.numbers, memory); err != nil {
		return err
	}
	residual := residual(original, factor)
	if !(residual < 1e-12) { // NaN fails too
		return fmt.Errorf("wrong result: the relative residual is %g", residual)
	}
	fmt.Printf("locale %d on %s: %d rows, %d tasks in %v, residual %.1e, result ok\n",
		locale.ID, dev.Info().Name, tiles*tileSize, len(steps), elapsed.Round(10*time.Microsecond), residual)
	return nil
}
