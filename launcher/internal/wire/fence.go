package wire

import (
	"encoding/binary"
	"iter"
	"slices"
)

// FenceKey is equal for equal fences.
type FenceKey struct{ name, members string }

// Key identifies the fence.
func (f Fence) Key() FenceKey {
	var members []byte
	for _, member := range f.Members {
		members = binary.AppendVarint(members, int64(member))
	}
	return FenceKey{f.Name, string(members)}
}

// SpansJob reports whether every locale is a member.
func (f Fence) SpansJob() bool { return len(f.Members) == 0 }

// Includes reports whether a locale is a member.
func (f Fence) Includes(locale int) bool {
	_, found := slices.BinarySearch(f.Members, locale)
	return found || f.SpansJob()
}

// Size is the number of members.
func (f Fence) Size(jobSize int) int {
	if f.SpansJob() {
		return jobSize
	}
	return len(f.Members)
}

// Locales lists the members.
func (f Fence) Locales(jobSize int) iter.Seq[int] {
	if !f.SpansJob() {
		return slices.Values(f.Members)
	}
	return func(yield func(int) bool) {
		for locale := 0; locale < jobSize && yield(locale); locale++ {
			continue
		}
	}
}

// WellFormed reports whether the members are ascending locales of the job.
func (f Fence) WellFormed(jobSize int) bool {
	previous := -1
	for _, member := range f.Members {
		if member <= previous {
			return false
		}
		previous = member
	}
	return previous < jobSize
}

// NeedsHub reports whether a node must wait for the hub's release. A plain
// barrier within one node does not, but a group needs the hub's serial number.
func (f Fence) NeedsHub(withinOneNode bool) bool { return f.Name != "" || !withinOneNode }
