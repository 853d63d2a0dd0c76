package dist

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/codec"
)

// Number is any integer or floating-point type.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64
}

// Gather sets each into[k] to the element at indices[k]. The indices may repeat and
// come in any order. It sends one message to each owner on another node, for every
// 16 MiB of indices and values.
func (a *Array[T]) Gather(ctx context.Context, indices []int, into []T) error {
	return a.failure(gather, a.accessIndices(ctx, gather, indices, into))
}

// Scatter stores each values[k] in the element at indices[k]. Where an index
// repeats, its last value stays. If an index is out of range, nothing is stored;
// after any other error, any part may have been, or may yet be.
func (a *Array[T]) Scatter(ctx context.Context, indices []int, values []T) error {
	return a.failure(scatter, a.accessIndices(ctx, scatter, indices, values))
}

// ScatterAdd adds each values[k] to the element at indices[k]. Each addition is
// atomic, as with Add. Those of different callers come in any order, so sums of
// floating-point numbers may round differently from run to run. Errors are as for Scatter.
func ScatterAdd[T Number](ctx context.Context, a *Array[T], indices []int, values []T) error {
	return a.failure(scatterAdd, a.accessIndices(ctx, scatterAdd, indices, values))
}

const (
	// batchBytes bounds the memory that a call takes, here and on the owners.
	batchBytes = 16 << 20
	// sharedBatch is for where no messages are needed. Its places stay in the cache.
	sharedBatch = 2048
)

func (a *Array[T]) accessIndices(ctx context.Context, o operation, indices []int, values []T) error {
	if len(indices) != len(values) {
		return fmt.Errorf("there are %d indices and %d values; give one value for each index", len(indices), len(values))
	}
	length := a.layout.Length
	for k, i := range indices {
		if uint(i) >= uint(length) {
			return fmt.Errorf("indices[%d] is %d, which is outside the array's %d elements", k, i, length)
		}
	}
	if err := a.use(); err != nil {
		return err
	}
	defer a.leave()
	space := workspaces.Get().(*workspace)
	defer workspaces.Put(space)
	accessBatch, most := a.accessByOwner, max(batchBytes/(8+codec.For[T]().Width()), 1)
	if len(a.near) == a.session.Locales {
		accessBatch, most = a.accessShared, sharedBatch
	}
	for from := 0; from < len(indices); from += most {
		to := min(from+most, len(indices))
		if err := accessBatch(ctx, space, o, indices[from:to], values[from:to]); err != nil {
			return err
		}
	}
	return nil
}

// workspace is memory that one batch leaves for the next.
type workspace struct {
	places, byOwner []int
	words           []int64
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func resize[E any](s []E, length int) []E { return slices.Grow(s[:0], length)[:length] }

// accessShared is for an array on one node, whose blocks are all in one segment.
func (a *Array[T]) accessShared(ctx context.Context, space *workspace, o operation, indices []int, values []T) error {
	const unreached = -1
	space.places, space.byOwner = resize(space.places, len(indices)), resize(space.byOwner, a.layout.Owners)
	places, starts, finder := space.places, space.byOwner, a.finder
	for owner := range starts {
		starts[owner] = unreached
	}
	for k, i := range indices {
		owner, place := finder.Find(i)
		if starts[owner] == unreached {
			if err := a.reach(ctx, owner); err != nil {
				return err
			}
			starts[owner] = a.starts[owner]
		}
		places[k] = starts[owner] + place
	}
	perform(o, a.shared, places, values)
	return nil
}
