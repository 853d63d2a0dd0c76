package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
)

var whoAmI = runtime.Register("whoAmI", func(_ context.Context, l *runtime.Locale, _ struct{}) ([2]int, error) {
	return [2]int{l.ID, l.NumLocales}, nil
})

func TestSplitOrdersByKeyAndThenID(t *testing.T) {
	runOn(t, []int{0, 0, 1, 1, 2, 2, 0}, 1, func(ctx context.Context, l *runtime.Locale) error {
		team := must(l.Split(ctx, l.ID%2-5, -(l.ID / 3)))
		want := [][]int{{6, 4, 0, 2}, {3, 5, 1}}[l.ID%2]
		got := must(runtime.AllGather(ctx, team, l.ID))
		assert(slices.Equal(got, want) && want[team.ID] == l.ID && team.NumLocales == len(want), "locale %d is %d in %v", l.ID, team.ID, got)
		if l.ID == 0 {
			place := [...]int{team.LocalID, team.NumLocal, team.NodeID, team.NumNodes}
			assert(place == [...]int{1, 2, 0, 3}, "its place is %v", place)
		}
		for id, answer := range must(whoAmI.OnAll(ctx, team, struct{}{})) {
			assert(answer == [2]int{id, len(want)}, "a call in the team ran on %v", answer)
		}
		inner := must(team.Split(ctx, team.ID/2, 0))
		pair := must(runtime.AllGather(ctx, inner, l.ID))
		assert(slices.Equal(pair, want[team.ID/2*2:][:len(pair)]), "the inner team is %v", pair)
		assert(team.CPU() == l.CPU(), "a team has devices of its own")
		return l.Barrier(ctx)
	})
}

func TestATeamHasItsOwnTags(t *testing.T) {
	runEverywhere(t, func(ctx context.Context, l *runtime.Locale) error {
		team := must(l.Split(ctx, 0, -l.ID))
		ok(runtime.Send(ctx, l, 0, 7, []int{l.ID}))
		ok(runtime.Send(ctx, team, team.NumLocales-1, 7, []int{100 + team.ID}))
		for range l.NumLocales {
			if l.ID == 0 {
				from, data, err := runtime.RecvAny[int](ctx, team, 7)
				assert(err == nil && data[0] == 100+from, "the team got %v from %d: %v", data, from, err)
			}
		}
		assertError(runtime.Send(ctx, team, team.NumLocales, 0, []int{}), "the team has only")
		return l.Barrier(ctx)
	})
}

func TestTwoGoroutinesEachUseATeam(t *testing.T) {
	warnings := stderrOf(t, func() {
		runEverywhere(t, func(ctx context.Context, l *runtime.Locale) error {
			var both sync.WaitGroup
			for factor, team := range []*runtime.Locale{must(l.Split(ctx, 0, 0)), must(l.Split(ctx, 0, 0))} {
				both.Go(func() {
					inner := must(team.Split(ctx, 0, 0))
					for i := range 30 {
						if sum := must(runtime.AllReduce(ctx, inner, factor*i, runtime.Sum)); sum != factor*i*l.NumLocales {
							t.Errorf("sum %d of team %d is %d", i, factor, sum)
						}
					}
				})
			}
			both.Wait()
			return nil
		})
	})
	if warnings != "" {
		t.Error(warnings)
	}
}

func TestClosingATeamLeavesItsParentOpen(t *testing.T) {
	runOn(t, []int{0, 0, 1, 2, 3}, 2, func(ctx context.Context, l *runtime.Locale) error {
		team, last := must(l.Split(ctx, 0, 0)), l.NumLocales-1
		if l.ID == last {
			ok(runtime.Send(ctx, team, 1, 1, []int{42}))
			ok(errors.Join(team.Close(), team.Close()))
			assert(errors.Is(team.Barrier(ctx), device.ErrClosed), "a closed team still works")
		} else {
			gone := fmt.Sprintf("locale %d has gone", last)
			assertError(errorOf(runtime.Recv(ctx, team, last, 0, []int{0})), gone)
			assertError(errorOf(whoAmI.On(ctx, team, last, struct{}{})), gone)
			assertError(team.Barrier(ctx), gone)
		}
		if got := []int{0}; l.ID == 1 {
			must(runtime.Recv(ctx, team, last, 1, got))
			assert(got[0] == 42, "its last message is %v", got)
		}
		must(whoAmI.OnAll(ctx, l, struct{}{}))
		return l.Barrier(ctx)
	})
}

func TestScanFoldsInOrder(t *testing.T) {
	runEverywhere(t, func(ctx context.Context, l *runtime.Locale) error {
		digits := must(runtime.Scan(ctx, l, strconv.Itoa(l.ID), func(a, b string) string { return a + b }))
		sum := must(runtime.Scan(ctx, l, l.ID+1, runtime.Sum))
		assert(digits == "01234"[:l.ID+1] && sum == (l.ID+1)*(l.ID+2)/2, "got %q and %d", digits, sum)
		return nil
	})
}

func TestDifferentCombinersAreAnError(t *testing.T) {
	for seed, nodes := range placements[1:] {
		runOn(t, nodes, uint64(seed), func(ctx context.Context, l *runtime.Locale) error {
			combine := runtime.Sum[int]
			if l.ID == 1 {
				combine = runtime.Max
			}
			for _, err := range []error{
				errorOf(runtime.AllReduce(ctx, l, 1, combine)), errorOf(runtime.Scan(ctx, l, 1, combine)),
				runtime.AllReduceSlice(ctx, l, []int{1}, combine), runtime.AllReduceSlice(ctx, l, make([]int, 50_000), combine),
			} {
				assertError(err, "with Sum, but locale 1 with Max")
			}
			if l.ID == 1 { // it may be the same, for all that can be known
				combine = func(a, b int) int { return a + b }
			}
			assert(must(runtime.AllReduce(ctx, l, 1, combine)) == l.NumLocales, "the locales are out of step")
			return nil
		})
	}
}

func init() {
	workers["overlapping"] = func(ctx context.Context, _ *runtime.Locale) error {
		return errors.Join(newJob([]int{0, 0, 1}, 0).Run(ctx, func(ctx context.Context, l *runtime.Locale) error {
			for range 2 {
				if l.ID == 0 {
					time.Sleep(50 * time.Millisecond)
					ok(errors.Join(l.Barrier(ctx), l.Barrier(ctx)))
					continue
				}
				var both sync.WaitGroup
				both.Go(func() { ok(l.Barrier(ctx)) })
				both.Go(func() { ok(l.Barrier(ctx)) })
				both.Wait()
			}
			return nil
		})...)
	}
	workers["unexported"] = func(ctx context.Context, l *runtime.Locale) error {
		type body struct {
			Name       string
			idle, mass float64
		}
		type cached struct {
			Name  string
			cache int `golaunch:"-"`
		}
		for _, mass := range []float64{0, 1, 2} {
			fmt.Println("mass", mass)
			must(runtime.Broadcast(ctx, l, 0, []body{{Name: "sun", idle: 0, mass: mass}}))
			must(runtime.Broadcast(ctx, l, 0, cached{"sun", 1}))
		}
		return l.Barrier(ctx)
	}
}

func TestCollectivesAtOnceGiveOneWarning(t *testing.T) {
	out, err := runWorker(t, "overlapping", nil)
	if err != nil || strings.Count(out, "warning") != 1 || !strings.Contains(out, "Split") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestALeftOutFieldGivesOneWarning(t *testing.T) {
	out, err := runWorker(t, "unexported", nil)
	if err != nil || strings.Count(out, "warning") != 1 || !strings.Contains(out, "mass 1\ngolaunch runtime: warning: the field mass of runtime_test.body") {
		t.Errorf("%v\n%s", err, out)
	}
}
