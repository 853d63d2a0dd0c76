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
	// nearBatchBytes stays in the processor's cache, where no messages are needed.
	nearBatchBytes = 128 << 10
	// mostAsked bounds the owners that one call waits for at once.
	mostAsked = 64
)

func (a *Array[T]) accessIndices(ctx context.Context, o operation, indices []int, values []T) error {
	if len(indices) != len(values) {
		return fmt.Errorf("there are %d indices and %d values; give one value for each index", len(indices), len(values))
	}
	length := a.layout.Length
	if k := slices.IndexFunc(indices, func(i int) bool { return uint(i) >= uint(length) }); k >= 0 {
		return fmt.Errorf("indices[%d] is %d, which is outside the array's %d elements", k, indices[k], length)
	}
	if err := a.use(); err != nil {
		return err
	}
	defer a.leave()
	limit := batchBytes
	if len(a.near) == a.session.Locales {
		limit = nearBatchBytes
	}
	most := max(limit/(8+codec.For[T]().Width()), 1)
	space := workspaces.Get().(*workspace)
	defer workspaces.Put(space)
	for from := 0; from < len(indices); from += most {
		to := min(from+most, len(indices))
		b := a.sortByOwner(space, o, indices[from:to], values[from:to])
		if err := a.performAll(ctx, b); err != nil {
			return err
		}
		if o == gather {
			b.unsort(values[from:to])
		}
	}
	return nil
}

// workspace is memory that one batch leaves for the next.
type workspace struct {
	owners []int32
	counts []int
	words  []int64
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func resize[E any](s []E, length int) []E { return slices.Grow(s[:0], length)[:length] }

// batch is some accesses, sorted into a request for each owner.
type batch[T any] struct {
	owners   []int32 // of each access, in the caller's order
	requests []request[T]
	// next is where in each request the next access is.
	next []int
}

// sortByOwner keeps the order of each owner's accesses.
func (a *Array[T]) sortByOwner(space *workspace, o operation, indices []int, values []T) batch[T] {
	space.owners, space.counts = resize(space.owners, len(indices)), resize(space.counts, a.layout.Owners)
	owners, counts := space.owners, space.counts
	clear(counts)
	finder := a.layout.Finder()
	for k, i := range indices {
		owner := finder.Owner(i)
		owners[k] = int32(owner)
		counts[owner]++
	}

	words := 0
	for _, count := range counts {
		if count > 0 {
			words += requestWords[T](o, count, count)
		}
	}
	space.words = resize(space.words, words)
	requests, room := make([]request[T], len(counts)), space.words
	for owner, count := range counts {
		if count > 0 {
			words := requestWords[T](o, count, count)
			requests[owner], room = newRequest[T](room[:words], o, a.handle.ID(), count, count), room[words:]
		}
	}

	next, takesValues := counts, operations[o].takesValues
	clear(next)
	for k, owner := range owners {
		q, at := &requests[owner], next[owner]
		next[owner] = at + 1
		q.numbers[at] = indices[k] - finder.First(int(owner))
		if takesValues {
			q.values[at] = values[k]
		}
	}
	return batch[T]{owners, requests, next}
}

func (b batch[T]) unsort(into []T) {
	clear(b.next)
	for k, owner := range b.owners {
		into[k] = b.requests[owner].values[b.next[owner]]
		b.next[owner]++
	}
}

// performAll asks the owners on other nodes at once.
func (a *Array[T]) performAll(ctx context.Context, b batch[T]) error {
	var far []int
	for turn := range b.requests {
		owner := (a.session.ID + turn) % len(b.requests) // so that not all start with the same locale
		q := b.requests[owner]
		if len(q.numbers) == 0 {
			continue
		}
		if err := a.reach(ctx, owner); err != nil {
			return err
		}
		if block, isNear := a.near[owner]; isNear {
			perform(q.operation, block, q.numbers, q.values)
		} else {
			far = append(far, owner)
		}
	}
	return forEach(ctx, far, func(ctx context.Context, owner int) error {
		return a.ask(ctx, owner, b.requests[owner], b.requests[owner].values)
	})
}

// forEach makes some calls at once. The first error cancels the others.
func forEach(ctx context.Context, owners []int, call func(ctx context.Context, owner int) error) (err error) {
	switch len(owners) {
	case 0:
		return nil
	case 1:
		return call(ctx, owners[0])
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var callers sync.WaitGroup
	var firstFailure sync.Once
	for first := range min(len(owners), mostAsked) {
		callers.Go(func() {
			for i := first; i < len(owners); i += mostAsked {
				if callErr := call(ctx, owners[i]); callErr != nil {
					firstFailure.Do(func() { err = callErr })
					cancel()
					return
				}
			}
		})
	}
	callers.Wait()
	return err
}
