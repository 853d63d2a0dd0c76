package bootstrap

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// fenceKey is equal for equal fences.
type fenceKey struct{ name, members string }

func keyOf(f wire.Fence) fenceKey {
	var members []byte
	for _, member := range f.Members {
		members = binary.AppendVarint(members, int64(member))
	}
	return fenceKey{f.Name, string(members)}
}

func spansJob(f wire.Fence) bool { return len(f.Members) == 0 }

func includes(f wire.Fence, locale int) bool {
	_, found := slices.BinarySearch(f.Members, locale)
	return found || spansJob(f)
}

func memberCount(f wire.Fence, jobSize int) int {
	if spansJob(f) {
		return jobSize
	}
	return len(f.Members)
}

func members(f wire.Fence, jobSize int) iter.Seq[int] {
	if !spansJob(f) {
		return slices.Values(f.Members)
	}
	return func(yield func(int) bool) {
		for locale := 0; locale < jobSize && yield(locale); locale++ {
			continue
		}
	}
}

// wellFormed reports whether the members are ascending locales of the job.
func wellFormed(f wire.Fence, jobSize int) bool {
	previous := -1
	for _, member := range f.Members {
		if member <= previous {
			return false
		}
		previous = member
	}
	return previous < jobSize
}

// needsHub reports whether a node must wait for the hub's release. A plain
// barrier within one node does not, but a group needs the hub's serial number.
func needsHub(f wire.Fence, withinOneNode bool) bool { return f.Name != "" || !withinOneNode }
