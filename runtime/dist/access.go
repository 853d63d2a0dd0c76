package dist

import (
	"context"
	goruntime "runtime"
	"slices"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/codec"
)

// pieceBytes bounds what one Get or Put to another node carries, and so holds there.
const pieceBytes = 1 << 20

// Get fills into with the elements from lo on, whichever locales hold them.
func (a *Array[T]) Get(ctx context.Context, lo int, into []T) error {
	return a.failure(get, a.accessRange(ctx, get, lo, into))
}

// Put stores data in the elements from lo on, whichever locales hold them. After
// an error, any part of it may have been stored, or may yet be.
func (a *Array[T]) Put(ctx context.Context, lo int, data []T) error {
	return a.failure(put, a.accessRange(ctx, put, lo, data))
}

// accessRange takes one owner at a time.
func (a *Array[T]) accessRange(ctx context.Context, o operation, lo int, values []T) error {
	err := a.checkRange(lo, len(values))
	for err == nil && len(values) > 0 {
		owner := a.layout.Owner(lo)
		first, end := a.layout.Bounds(owner)
		count := min(len(values), end-lo)
		if !a.session.IsNear(owner) {
			count = min(count, max(pieceBytes/codec.For[T]().Width(), 1))
		}
		err = a.access(ctx, o, owner, []int{lo - first}, values[:count])
		lo, values = lo+count, values[count:]
	}
	return err
}

// Add adds delta to an element and returns its value before. It is atomic with
// respect to every other Add, ScatterAdd and CompareAndSwap, and to sync/atomic
// on Local.
func Add(ctx context.Context, a *Array[int64], i int, delta int64) (old int64, err error) {
	if cut := a.shortcut.Load(); cut != nil && uint(i-a.lo) < uint(len(cut.block)) && a.session.IsOpen() && ctx.Err() == nil {
		old = atomic.AddInt64(&cut.block[i-a.lo], delta) - delta
		goruntime.KeepAlive(cut)
		if !a.isClosed.Load() {
			return old, nil
		}
	}
	return update(ctx, a, add, i, delta)
}

// CompareAndSwap sets an element to new if it is old, and reports whether it was.
// It is atomic as Add is.
func CompareAndSwap(ctx context.Context, a *Array[int64], i int, old, new int64) (bool, error) { //nolint:revive // named as in sync/atomic
	if cut := a.shortcut.Load(); cut != nil && uint(i-a.lo) < uint(len(cut.block)) && a.session.IsOpen() && ctx.Err() == nil {
		swapped := atomic.CompareAndSwapInt64(&cut.block[i-a.lo], old, new)
		goruntime.KeepAlive(cut)
		if !a.isClosed.Load() {
			return swapped, nil
		}
	}
	swapped, err := update(ctx, a, compareAndSwap, i, old, new)
	return swapped == 1, err
}

// update is the long way for an atomic operation on one element.
func update(ctx context.Context, a *Array[int64], o operation, i int, operands ...int64) (result int64, err error) {
	if a.lo <= i && i < a.hi {
		a.openShortcut()
	}
	values := slices.Clone(operands) // so that only this way pays for the heap
	if err = a.checkRange(i, 1); err == nil {
		owner, place := a.finder.Find(i)
		err = a.access(ctx, o, owner, []int{place}, values)
	}
	if err != nil {
		return 0, a.failure(o, err)
	}
	return values[0], nil
}
