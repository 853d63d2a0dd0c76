package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

func init() {
	cases["teams"] = teams
	cases["mailbox"] = mailbox
}

// teams uses two teams at once, each of which shares memory of its own.
func teams() {
	var both sync.WaitGroup
	for _, team := range []*runtime.Locale{must(l.Split(ctx, l.ID%2, 0)), must(l.Split(ctx, 0, -l.ID))} {
		both.Go(func() {
			a := must(dist.NewArray[int64](ctx, team, team.NumLocales))
			must(dist.Add(ctx, a, (team.ID+1)%team.NumLocales, int64(team.ID+1)))
			prefix := must(runtime.Scan(ctx, team, 1, runtime.Sum))
			expect(prefix == team.ID+1 && int(a.Local()[0]) == (team.ID+team.NumLocales-1)%team.NumLocales+1, "got %d and %v", prefix, a.Local())
			check(runtime.Send(ctx, team, 0, 0, slices.Repeat([]int{team.ID}, 100_000)))
			for i := 0; team.ID == 0 && i < team.NumLocales; i++ {
				from, data, err := runtime.RecvAny[int](ctx, team, 0)
				expect(err == nil && len(data) == 100_000 && data[99_999] == from, "locale %d's message changed: %v", from, err)
			}
			check(errors.Join(a.Close(ctx), team.Close()))
		})
	}
	both.Wait()

	team := must(l.Split(ctx, 0, 0))
	if l.ID != last() {
		expectError(errorOf(runtime.Recv(ctx, team, last(), 0, []int{})), fmt.Sprintf("locale %d has gone", last()))
	}
	check(team.Close())
}

// mailbox passes many numbers on once, from all cores.
func mailbox() {
	type hop struct {
		isLast bool
		number int
	}
	const each = 150_000
	var m *runtime.Mailbox[hop]
	sum := 0
	m = must(runtime.NewMailbox(ctx, l, func(_ int, items []hop) {
		for _, item := range items {
			if item.isLast {
				sum += item.number
			} else {
				check(m.Post(ctx, next(), hop{true, item.number}))
			}
		}
	}))
	check(l.Forall(ctx, 0, each, func(lo, hi int) (err error) {
		for i := lo; i < hi && err == nil; i++ {
			err = m.Post(ctx, i%l.NumLocales, hop{false, i})
		}
		return err
	}))
	check(m.Close(ctx))
	sum = must(runtime.AllReduce(ctx, l, sum, runtime.Sum))
	expect(sum == l.NumLocales*each*(each-1)/2, "the sum is %d", sum)
}
