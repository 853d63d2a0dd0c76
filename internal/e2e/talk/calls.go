package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

type nothing struct{}

var (
	greet = runtime.Register("greet", func(_ context.Context, l *runtime.Locale, name string) (string, error) {
		return fmt.Sprint(name, " from ", l.ID), nil
	})
	total = runtime.Register("total", func(ctx context.Context, l *runtime.Locale, each int) (int, error) {
		return runtime.AllReduce(ctx, l, each, runtime.Sum)
	})
	misbehave = runtime.Register("misbehave", func(_ context.Context, _ *runtime.Locale, how string) (int, error) {
		switch how {
		case "nil":
			var nowhere *int
			return *nowhere, nil // UCX must leave Go's handler for this alone
		case "exit":
			goruntime.Goexit()
		}
		return 0, fmt.Errorf("opening %s: %w", how, fs.ErrNotExist)
	})
	passOn = runtime.Register("passOn", func(ctx context.Context, l *runtime.Locale, how string) (int, error) {
		return misbehave.On(ctx, l, 0, how)
	})
	// awaitCancel tells the caller when it has started, and when it has been cancelled.
	awaitCancel = runtime.Register("awaitCancel", func(called context.Context, l *runtime.Locale, caller int) (nothing, error) {
		check(runtime.Send(ctx, l, caller, 0, []bool{false}))
		<-called.Done()
		return nothing{}, runtime.Send(ctx, l, caller, 0, []bool{true})
	})
	relay *runtime.Func[int, []int]
)

func init() {
	relay = runtime.Register("relay", func(ctx context.Context, l *runtime.Locale, hops int) (path []int, err error) {
		if hops > 0 {
			path, err = relay.On(ctx, l, (l.ID+1)%l.NumLocales, hops-1)
		}
		return append(path, l.ID), err
	})
	cases["calls"] = calls
	cases["orphans"] = orphans
	cases["call-failures"] = callFailures
}

func calls() {
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			name, target := strings.Repeat("x", i*i), i%l.NumLocales
			expect(must(greet.On(ctx, l, target, name)) == fmt.Sprint(name, " from ", target), "call %d got another's reply", i)
		})
	}
	callers.Wait()
	path := must(relay.On(ctx, l, l.ID, 50))
	slices.Reverse(path)
	for hop, id := range path {
		expect(len(path) == 51 && id == (l.ID+hop)%l.NumLocales, "the path is %v", path)
	}
	for id, text := range must(greet.OnAll(ctx, l, "all")) {
		expect(text == fmt.Sprint("all from ", id), "result %d is %q", id, text)
	}
	// The others must have left the barrier before a call's collective starts there.
	check(l.Barrier(ctx))
	if l.ID == last() {
		sums := must(total.OnAll(ctx, l, 3))
		expect(slices.Equal(sums, slices.Repeat([]int{3 * l.NumLocales}, l.NumLocales)), "the sums are %v", sums)
		for id := range last() {
			check(runtime.Send(ctx, l, id, 0, []int{}))
		}
	} else {
		must(runtime.Recv(ctx, l, last(), 0, []int{}))
	}
}

func callFailures() {
	where := fmt.Sprintf("misbehave on locale %d", next())
	err := errorOf(misbehave.On(ctx, l, next(), "a file"))
	expectError(err, where, "opening a file")
	expect(errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist), "errors.Is is wrong about %v", err)
	expect(errors.Is(errorOf(passOn.On(ctx, l, next(), "a file")), fs.ErrNotExist), "a sentinel is lost on the second hop")
	expectError(errorOf(misbehave.On(ctx, l, next(), "nil")), where, "nil pointer", "calls.go")
	expectError(errorOf(misbehave.On(ctx, l, next(), "exit")), where, "without returning")
	expectError(errorOf(misbehave.OnAll(ctx, l, "all")), "opening all")
	expectError(errorOf(greet.On(ctx, l, l.NumLocales, "")), "only the locales")

	impatient, cancel := context.WithCancel(ctx)
	wasCancelled := []bool{false}
	go func() {
		defer cancel()
		must(runtime.Recv(ctx, l, next(), 0, []bool{false}))
	}()
	expect(errors.Is(errorOf(awaitCancel.On(impatient, l, next(), l.ID)), context.Canceled), "On ignores its context")
	must(runtime.Recv(ctx, l, next(), 0, wasCancelled))
	expect(wasCancelled[0], "the cancellation did not arrive")

	if l.NumLocales > 1 {
		own := runtime.Register(fmt.Sprint("only on ", l.ID), func(context.Context, *runtime.Locale, int) (int, error) { return 0, nil })
		expectError(errorOf(own.On(ctx, l, next(), 0)), "not registered there")
		if l.ID == 0 {
			unlike := runtime.Register("unlike", func(context.Context, *runtime.Locale, int) (int, error) { return 0, nil })
			check(l.Barrier(ctx))
			expectError(errorOf(unlike.On(ctx, l, 1, 0)), "it takes string")
		} else {
			runtime.Register("unlike", func(context.Context, *runtime.Locale, string) (int, error) { return 0, nil })
			check(l.Barrier(ctx))
		}
	}
}

var (
	stuckCalls atomic.Int64
	unstick    = make(chan nothing)
	stuck      = runtime.Register("stuck", func(context.Context, *runtime.Locale, nothing) (nothing, error) {
		stuckCalls.Add(1)
		return <-unstick, nil
	})
)

// orphans checks that calls which ignore their cancellation cannot pile up.
func orphans() {
	const most = 4096
	if l.ID == last() {
		go func() {
			for stuckCalls.Load() < most {
				time.Sleep(time.Millisecond)
			}
			check(runtime.Send(ctx, l, 0, 0, []int{}))
			must(runtime.Recv(ctx, l, 0, 1, []int{}))
			close(unstick)
		}()
	}
	if l.ID != 0 {
		return
	}
	impatient, cancel := context.WithCancel(ctx)
	var callers sync.WaitGroup
	for range most {
		callers.Go(func() { expectError(errorOf(stuck.On(impatient, l, last(), nothing{})), "canceled") })
	}
	must(runtime.Recv(ctx, l, last(), 0, []int{}))
	cancel()
	callers.Wait()
	expectError(errorOf(greet.On(briefly(), l, last(), "")), "canceled")
	check(runtime.Send(ctx, l, last(), 1, []int{}))
	must(greet.On(ctx, l, last(), ""))
}

// programs run under Main.
var programs = map[string]func(context.Context, *runtime.Locale) error{
	"main": func(ctx context.Context, l *runtime.Locale) error {
		sums, err := total.OnAll(ctx, l, 2)
		fmt.Println(l.ID, sums)
		return err
	},
	"main-fails": func(context.Context, *runtime.Locale) error { return errors.New("the plan failed") },
	"main-alone": func(ctx context.Context, l *runtime.Locale) error {
		return errorOf(dist.NewArray[int](ctx, l, 10))
	},
	"main-slow": func(ctx context.Context, l *runtime.Locale) error {
		others := make(chan error, l.NumLocales)
		go func() {
			time.Sleep(3500 * time.Millisecond)
			for id := 1; id < l.NumLocales; id++ {
				go func() { others <- errorOf(total.On(ctx, l, id, 1)) }()
			}
		}()
		sum, err := runtime.AllReduce(ctx, l, 1, runtime.Sum)
		fmt.Println(sum)
		for id := 1; id < l.NumLocales && err == nil; id++ {
			err = <-others
		}
		return err
	},
	"main-on": func(ctx context.Context, l *runtime.Locale) error { return errorOf(total.On(ctx, l, 1, 1)) },
	"main-dies": func(context.Context, *runtime.Locale) error {
		time.Sleep(100 * time.Millisecond)
		os.Exit(0)
		return nil
	},
}
