package dist_test

import (
	"errors"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/dist"
)

// These need real mappings, which a job of one locale has.

func TestASliceOfAClosedArrayLeadsIntoNoOther(t *testing.T) {
	ctx, l := t.Context(), must(runtime.Init())
	defer l.Close()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	var stale [][]int64
	for round := range 20 {
		a := must(dist.NewArray[int64](ctx, l, 100_000))
		for _, kept := range stale {
			func() {
				defer func() { _ = recover() }()
				kept[500] = 1
			}()
		}
		if slices.Contains(a.Local(), 1) {
			t.Fatalf("a write to a closed array has changed array %d", round)
		}
		if round%2 == 1 { // such an array is unmapped only when it is collected
			must(dist.Add(ctx, a, 0, 1))
		}
		stale = append(stale, a.Local())
		check(a.Close(ctx))
		goruntime.GC()
	}
}

func TestCloseDuringAccessGivesErrors(t *testing.T) {
	ctx, l := t.Context(), must(runtime.Init())
	defer l.Close()
	for range 20 {
		a, started, errs := must(dist.NewArray[int64](ctx, l, 2)), make(chan bool), make(chan error)
		count := int64(0)
		for _, access := range []func() error{
			func() error {
				old, err := dist.Add(ctx, a, 0, 1)
				if count++; err == nil && old != count-1 {
					return errors.New("Add gave a wrong value")
				}
				return err
			},
			func() error { return dist.ScatterAdd(ctx, a, []int{1}, []int64{1}) },
		} {
			go func() {
				err := access()
				for started <- true; err == nil; goruntime.Gosched() {
					err = access()
				}
				errs <- err
			}()
		}
		_, _ = <-started, <-started
		check(a.Close(ctx))
		for range 2 {
			if err := <-errs; !errors.Is(err, device.ErrClosed) {
				t.Fatal(err)
			}
		}
	}
}
