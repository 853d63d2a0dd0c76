package runtimetest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/runtimetest"
)

// printer stands for the *testing.T that a test is given.
type printer struct{ testing.TB }

func (printer) Helper()                  {}
func (printer) Context() context.Context { return context.Background() }
func (printer) Error(args ...any)        { fmt.Println(args...) }

func ExampleRun() {
	var t printer
	runtimetest.Run(t, 4, func(ctx context.Context, l *runtime.Locale) error {
		sum, err := runtime.AllReduce(ctx, l, l.ID, runtime.Sum)
		if l.ID == 0 {
			fmt.Println(sum)
		}
		return err
	})
	// Output: 6
}
