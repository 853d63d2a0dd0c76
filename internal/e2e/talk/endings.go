package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/dist"
)

var (
	released atomic.Bool
	release  = runtime.Register("release", func(context.Context, *runtime.Locale, nothing) (nothing, error) {
		released.Store(true)
		return nothing{}, nil
	})
	die = runtime.Register("die", func(context.Context, *runtime.Locale, nothing) (nothing, error) {
		return nothing{}, syscall.Kill(os.Getpid(), syscall.SIGKILL)
	})
)

func init() {
	endings["killed"] = killed
	endings["absent"] = absent
	endings["closing"] = closing
	endings["frozen"] = frozen
	endings["computing"] = computing
	endings["no-ucx"] = withoutUCX
	endings["reopen"] = func() {
		check(l.Close())
		l = must(runtime.Init())
		values()
	}
}

// expectGone checks that all that needs the last locale names it.
func expectGone() {
	gone := fmt.Sprintf("locale %d has gone", last())
	expectError(errorOf(runtime.Recv(ctx, l, last(), 0, []int{0})), gone)
	expectError(runtime.Send(ctx, l, last(), 0, []int{0}), gone)
	expectError(errorOf(greet.On(ctx, l, last(), "")), gone)
	expectError(l.Barrier(ctx), gone)
}

// killed kills the last locale in the middle of a call.
func killed() {
	a := must(dist.NewArray[int64](ctx, l, l.NumLocales))
	if l.ID == last() {
		check(runtime.Send(ctx, l, 0, 1, []int{42}))
		time.Sleep(time.Hour)
	}
	if l.ID == 0 {
		must(runtime.Recv(ctx, l, last(), 1, []int{0}))
		expectError(errorOf(die.On(ctx, l, last(), nothing{})), fmt.Sprintf("locale %d has gone", last()))
	}
	expectGone()
	expectError(a.Get(ctx, last(), []int64{0}), fmt.Sprintf("locale %d has gone", last()))
	// The others can still talk.
	check(runtime.Send(ctx, l, (l.ID+1)%last(), 0, []int{l.ID}))
	must(runtime.Recv(ctx, l, (l.ID+last()-1)%last(), 0, []int{0}))
}

// absent has the last locale exit without a word.
func absent() {
	if l.ID == last() {
		fmt.Println("passed")
		os.Exit(0)
	}
	expectGone()
}

// closing has the last locale send and leave before anything is received. The
// ones between never talk at all.
func closing() {
	sent := slices.Repeat([]int{1, 2, 3}, 1<<18)
	switch l.ID {
	case last():
		check(runtime.Send(ctx, l, 0, 1, sent))
		waiting := make(chan error)
		go func() { waiting <- errorOf(runtime.Recv(ctx, l, l.ID, 0, sent[:0])) }()
		check(runtime.Send(ctx, l, 0, 2, sent[:1]))
		check(l.Close())
		expect(errors.Is(<-waiting, device.ErrClosed) && errors.Is(runtime.Send(ctx, l, 0, 1, sent), device.ErrClosed), "a closed locale still works")
	case 0:
		expectError(errorOf(runtime.Recv(ctx, l, last(), 0, sent[:0])), fmt.Sprintf("locale %d has gone", last()))
		got := make([]int, len(sent))
		expect(must(runtime.Recv(ctx, l, last(), 2, got)) == 1, "the last message changed")
		must(runtime.Recv(ctx, l, last(), 1, got))
		expect(slices.Equal(got, sent), "the message changed")
	}
}

// frozen stops the last locale halfway through a long message. The sender must
// still get its buffer back when its context ends, and the message must not
// suffer from what it then does with it. All locales are on one machine.
func frozen() {
	pids := must(runtime.AllGather(ctx, l, os.Getpid()))
	want, got := slices.Repeat([]int{1, 2, 3}, 1<<21), make([]int, 3<<21)
	switch l.ID {
	case 0:
		must(greet.On(ctx, l, last(), "")) // the link is open
		check(syscall.Kill(pids[last()], syscall.SIGSTOP))
		copy(got, want)
		check(runtime.Send(briefly(), l, last(), 0, got))
		clear(got)
		expect(errors.Is(errorOf(greet.On(briefly(), l, last(), "")), context.Canceled), "On ignores its context")
		check(syscall.Kill(pids[last()], syscall.SIGCONT))
	case last():
		must(runtime.Recv(ctx, l, 0, 0, got))
		expect(slices.Equal(got, want), "the message changed")
	}
	check(l.Barrier(ctx))
}

// computing has the others compute, on one thread, until locale 0 lets them go.
func computing() {
	compute := func() {
		for !released.Swap(false) { //nolint:revive // this is the computation
		}
	}
	releaseAll := func() {
		var calls sync.WaitGroup
		for id := 1; id < l.NumLocales; id++ {
			calls.Go(func() { must(release.On(ctx, l, id, nothing{})) })
		}
		calls.Wait()
	}
	if l.ID == 0 { // before the others have talked at all
		releaseAll()
	} else {
		compute()
	}
	a := must(dist.NewArray[int64](ctx, l, l.NumLocales))
	if l.ID == 0 {
		check(a.Put(ctx, 0, slices.Repeat([]int64{5}, l.NumLocales)))
		got := make([]int64, l.NumLocales)
		check(a.Get(ctx, 0, got))
		expect(got[last()] == 5, "got %v", got)
		check(runtime.Send(ctx, l, last(), 0, make([]byte, 8<<20)))
		releaseAll()
	} else {
		compute()
		expect(goruntime.GOMAXPROCS(0) == 2, "there is no thread for answering beside the computation")
	}
	check(l.Close())
	expect(goruntime.GOMAXPROCS(0) == 1, "the thread for answering has stayed")
}

func withoutUCX() {
	const advice = "libucx0"
	if l.ID == 0 {
		expectError(runtime.Send(ctx, l, last(), 0, []int{1}), advice)
		expectError(errorOf(runtime.Recv(ctx, l, last(), 0, []int{1})), advice)
		expectError(errorOf(greet.On(ctx, l, last(), "")), advice)
		expect(must(greet.On(ctx, l, 1, "near")) == "near from 1", "a co-locale does not answer")
	}
	expectError(errorOf(runtime.AllToAll(ctx, l, make([][]int, l.NumLocales))), advice)
	expectError(runtime.AllReduceSlice(ctx, l, []int{1}, runtime.Sum), advice)
	expectError(errorOf(dist.NewArray[int](ctx, l, 10)), advice)
	expectError(errorOf(dist.NewGrid[int](ctx, l, 10, 10, 1)), advice)
}
