package dist_test

import (
	"context"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

type state struct {
	Array *dist.Array[int]
	Grid  *dist.Grid[int]
	Boxes []*dist.Box[int]
}

var (
	makeState = runtime.Register("makeState", func(ctx context.Context, l *runtime.Locale, n int) (state, error) {
		return state{
			must(dist.NewArray[int](ctx, l, n)), must(dist.NewGrid[int](ctx, l, n, 1, 0)),
			[]*dist.Box[int]{nil, must(dist.NewBox[int](ctx, l, dist.Shape{Size: []int{n}}))},
		}, nil
	})
	ownFirsts = runtime.Register("ownFirsts", func(_ context.Context, _ *runtime.Locale, s state) ([]int, error) {
		inArray, _ := s.Array.Bounds()
		inGrid, _ := s.Grid.Bounds()
		inBox, _ := s.Boxes[1].Bounds()
		return []int{inArray, inGrid, inBox[0]}, nil
	})
	closeArray = runtime.Register("closeArray", func(ctx context.Context, _ *runtime.Locale, a *dist.Array[int]) (bool, error) {
		return true, a.Close(ctx)
	})
	firstIndex = runtime.Register("firstIndex", func(_ context.Context, _ *runtime.Locale, a *dist.Array[int]) (int, error) {
		lo, _ := a.Bounds()
		return lo, nil
	})
)

func TestHandlesArriveAsTheReceiversOwn(t *testing.T) {
	run(t, 4, func(ctx context.Context, l *runtime.Locale) {
		if l.ID != 0 {
			return
		}
		states := must(makeState.OnAll(ctx, l, 8))
		s := states[3]
		expect(s.Array == states[0].Array && s.Grid == states[0].Grid && slices.Equal(s.Boxes, states[0].Boxes), "the results are not locale 0's own")
		for id, firsts := range must(ownFirsts.OnAll(ctx, l, s)) {
			expect(slices.Equal(firsts, []int{2 * id, 2 * id, 2 * id}), "locale %d got blocks that begin at %v", id, firsts)
		}
		must(closeArray.OnAll(ctx, l, s.Array))
		expectError(errorOf(firstIndex.On(ctx, l, 3, s.Array)), "closed")
	})
}

func TestATeamsHandleReachesOnlyItsMembers(t *testing.T) {
	run(t, 4, func(ctx context.Context, l *runtime.Locale) {
		team := must(l.Split(ctx, l.ID%2, 0))
		a := must(dist.NewArray[int](ctx, team, 10+10*(l.ID%2)))
		check(l.Barrier(ctx))
		want := 5 + 5*(l.ID%2)
		expect(must(firstIndex.On(ctx, team, 1, a)) == want && must(firstIndex.On(ctx, l, 2+l.ID%2, a)) == want, "it is another team's array")
		expectError(errorOf(firstIndex.On(ctx, l, l.ID^1, a)), "a team without this locale")
		check(l.Barrier(ctx))
	})
}
