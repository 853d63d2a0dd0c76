package dist

import (
	"context"
	goruntime "runtime"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/blocks"
)

// mostAsked bounds the owners that one call waits for at once.
const mostAsked = 64

// bucket is one owner's share of a batch.
type bucket[T any] struct {
	request[T]
	count int
}

// accessByOwner sorts some accesses into one request for each owner. Each owner's
// keep their order.
func (a *Array[T]) accessByOwner(ctx context.Context, space *workspace, o operation, indices []int, values []T) error {
	sent := values
	if !operations[o].takesValues {
		sent = nil
	}
	// Counting first would take half as long again as sorting, so it is done only
	// when the indices prove uneven.
	space.byOwner = resize(space.byOwner, a.layout.Owners)
	room, share := space.byOwner, len(indices)/a.layout.Owners
	for owner := range room {
		room[owner] = share + share/8 + min(share, 64)
	}
	buckets := a.newBuckets(space, o, room)
	if !sortInto(buckets, a.finder, indices, sent) {
		clear(room)
		for _, i := range indices {
			owner, _ := a.finder.Find(i)
			room[owner]++
		}
		buckets = a.newBuckets(space, o, room)
		sortInto(buckets, a.finder, indices, sent)
	}

	if err := a.performAll(ctx, buckets); err != nil || sent != nil {
		return err
	}
	for k, i := range slices.Backward(indices) {
		owner, _ := a.finder.Find(i)
		b := &buckets[owner]
		b.count--
		values[k] = b.values[b.count]
	}
	return nil
}

// newBuckets makes room for some number of accesses to each owner.
func (a *Array[T]) newBuckets(space *workspace, o operation, room []int) []bucket[T] {
	words := 0
	for _, count := range room {
		if count > 0 {
			words += requestWords[T](o, count, count)
		}
	}
	space.words = resize(space.words, words)
	buckets, free := make([]bucket[T], len(room)), space.words
	for owner, count := range room {
		if count > 0 {
			words := requestWords[T](o, count, count)
			buckets[owner].request, free = newRequest[T](free[:words], o, a.handle.ID(), count, count), free[words:]
		}
	}
	return buckets
}

// sortInto reports whether the buckets had room. Values may be nil.
//
// It finds the owners of a run of indices before it stores any, since the processor
// cannot overlap two stores until it knows whether they go to the same bucket.
func sortInto[T any](buckets []bucket[T], finder *blocks.Finder, indices []int, values []T) bool {
	var found [256]blocks.Place
	for run := range slices.Chunk(indices, len(found)) {
		finder.FindAll(run, found[:])
		if !fillBuckets(buckets, found[:len(run)], values) {
			return false
		}
		values = values[min(len(run), len(values)):]
	}
	return true
}

func fillBuckets[T any](buckets []bucket[T], places []blocks.Place, values []T) bool {
	for k, place := range places {
		b := &buckets[place.Owner]
		at := b.count
		if uint(at) >= uint(len(b.numbers)) {
			return false
		}
		b.numbers[at], b.count = place.Offset, at+1
		if k < len(values) {
			b.values[at] = values[k]
		}
	}
	return true
}

// performAll asks the owners on other nodes at once.
func (a *Array[T]) performAll(ctx context.Context, buckets []bucket[T]) error {
	var far []int
	for turn := range buckets {
		owner := (a.session.ID + turn) % len(buckets) // so that not all start with the same locale
		b := &buckets[owner]
		if b.count == 0 {
			continue
		}
		if err := a.reach(ctx, owner); err != nil {
			return err
		}
		if block, isNear := a.near[owner]; isNear {
			perform(b.operation, block, b.numbers[:b.count], b.values[:b.count])
		} else {
			far = append(far, owner)
		}
	}
	if len(far) > 0 {
		// The others' requests may have come with the last answer. On a locale with
		// one core, they would otherwise wait until the caller next does.
		defer goruntime.Gosched()
	}
	return forEach(ctx, far, func(ctx context.Context, owner int) error {
		b := &buckets[owner]
		b.shorten(b.count)
		return a.ask(ctx, owner, b.request, b.values)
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
