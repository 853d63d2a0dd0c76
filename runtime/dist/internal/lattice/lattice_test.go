package lattice

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func parts(l Lattice) (parts []int) {
	for _, cut := range l {
		parts = append(parts, cut.Owners)
	}
	return parts
}

func TestKnownCuts(t *testing.T) {
	for _, c := range []struct {
		size  []int
		count int
		want  []int
	}{
		{[]int{64, 64, 64}, 8, []int{2, 2, 2}},
		{[]int{64, 64, 64}, 5, []int{5, 1, 1}},
		{[]int{60, 60, 60}, 12, []int{3, 2, 2}},
		{[]int{10, 1000}, 8, []int{1, 8}},
		{[]int{2, 2}, 7, []int{7, 1}},
		{[]int{0, 9}, 3, []int{1, 3}},
		{slices.Repeat([]int{2}, 20), 1 << 12, slices.Concat(slices.Repeat([]int{2}, 12), slices.Repeat([]int{1}, 8))},
	} {
		if got := parts(Cut(c.size, c.count)); !slices.Equal(got, c.want) {
			t.Errorf("%v in %d is cut %v, want %v", c.size, c.count, got, c.want)
		}
	}
}

func TestNoCutHasLessSurface(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, count := rapid.SliceOfN(rapid.IntRange(1, 200), 3, 3).Draw(t, "size"), rapid.IntRange(1, 64).Draw(t, "count")
		surface := func(p []int) int { return p[0]*size[1]*size[2] + size[0]*p[1]*size[2] + size[0]*size[1]*p[2] }
		least := math.MaxInt
		for x := 1; x <= count; x++ {
			for y := 1; x*y <= count; y++ {
				if count%(x*y) == 0 {
					least = min(least, surface([]int{x, y, count / x / y}))
				}
			}
		}
		if got := parts(Cut(size, count)); got[0]*got[1]*got[2] != count || surface(got) != least {
			t.Fatalf("the cut %v has a surface of %d, and the least is %d", got, surface(got), least)
		}
	})
}
