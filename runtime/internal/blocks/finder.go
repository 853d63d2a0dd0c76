package blocks

import (
	"math"
	"math/bits"
)

// Finder tells the owners of many indexes, with no division and no branch that
// is hard to predict. Either would take longer than all else that is done with them.
type Finder struct {
	boundary int // the first index in a short block
	// kinds are the long blocks and the short ones.
	kinds [2]struct {
		shift int // makes an index what it would be if all blocks were of this kind
		divisor
	}
}

// Finder does the work that all indexes share.
func (l Layout) Finder() *Finder {
	short, longOnes := l.Length/l.Owners, l.Length%l.Owners
	f := &Finder{boundary: longOnes * (short + 1)}
	f.kinds[0].divisor = newDivisor(short + 1)
	f.kinds[1].divisor, f.kinds[1].shift = newDivisor(max(short, 1)), longOnes
	return f
}

// Find returns whose block holds an index, which must be in range, and where in it.
func (f *Finder) Find(index int) (owner, place int) {
	kind := &f.kinds[uint64(f.boundary-1-index)>>63]
	return kind.divide(index - kind.shift)
}

// Place is where an index is.
type Place struct{ Owner, Offset int }

// FindAll is Find for each of some indexes.
func (f *Finder) FindAll(indexes []int, places []Place) {
	places = places[:len(indexes)]
	if f.boundary > 0 {
		for k, index := range indexes {
			places[k].Owner, places[k].Offset = f.Find(index)
		}
		return
	}
	all := f.kinds[1].divisor
	for k, index := range indexes {
		places[k].Owner, places[k].Offset = all.divide(index)
	}
}

type divisor struct{ length, reciprocal uint64 }

func newDivisor(length int) divisor { return divisor{uint64(length), math.MaxUint64 / uint64(length)} }

func (d divisor) divide(n int) (quotient, rest int) {
	q, _ := bits.Mul64(uint64(n), d.reciprocal)
	r := uint64(n) - q*d.length
	if r >= d.length { // rarely, as the reciprocal is rounded down
		return int(q + 1), int(r - d.length)
	}
	return int(q), int(r)
}
