package blocks

import (
	"testing"

	"pgregory.net/rapid"
)

func TestFinderAgreesWithLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := Layout{Length: rapid.IntRange(1, 1<<61).Draw(t, "length"), Owners: rapid.IntRange(1, 1000).Draw(t, "owners")}
		finder := l.Finder()
		for id := range l.Owners {
			lo, hi := l.Bounds(id)
			for _, index := range []int{lo, (lo + hi) / 2, hi - 1} {
				var all [1]Place
				finder.FindAll([]int{index}, all[:])
				if owner, place := finder.Find(index); lo < hi && (owner != id || place != index-lo || l.Owner(index) != id || all[0] != Place{id, place}) {
					t.Fatalf("index %d is at %d of %d, want %d of %d", index, place, owner, index-lo, id)
				}
			}
		}
	})
}
