// Package blocks cuts a range of indexes into blocks whose lengths differ by at
// most one. The longer blocks come first.
package blocks

// Layout gives each of some owners one block of [0, Length).
type Layout struct{ Length, Owners int }

// Bounds returns an owner's block as [lo, hi).
func (l Layout) Bounds(owner int) (lo, hi int) {
	short, longOnes := l.Length/l.Owners, l.Length%l.Owners
	return owner*short + min(owner, longOnes), (owner+1)*short + min(owner+1, longOnes)
}

// Owner returns whose block holds an index, which must be in range.
func (l Layout) Owner(index int) int {
	short, longOnes := l.Length/l.Owners, l.Length%l.Owners
	if index < longOnes*(short+1) {
		return index / (short + 1)
	}
	return (index - longOnes) / short
}
