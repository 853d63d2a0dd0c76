package dist

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/blocks"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// Grid has one block of its rows on each locale, with a halo on either side that
// holds copies of the neighbouring rows. Halo rows beyond the grid's edges start
// as zeros and are never updated, so they can hold a boundary.
//
// Its UpdateHalo is also a barrier. That of a [Box] waits only for neighbours.
type Grid[T any] struct {
	handle     codec.Handle
	session    *comm.Session
	layout     blocks.Layout
	cols, halo int
	number     int // the same on all locales
	lo, hi     int
	cells      []T // of the rows from lo-halo to hi+halo
	closed     atomic.Bool
}

// NewGrid returns a zeroed grid, in blocks of rows that differ by at most one.
func NewGrid[T any](ctx context.Context, l *runtime.Locale, rows, cols, halo int) (*Grid[T], error) {
	t := codec.For[T]()
	g := &Grid[T]{session: comm.Of(l), layout: blocks.Layout{Length: rows, Owners: l.NumLocales}, cols: cols, halo: halo}
	g.lo, g.hi = g.layout.Bounds(l.ID)
	signature := comm.Signature{Name: "NewGrid", Type: t, Terms: "rows columns halo", Numbers: [3]int{rows, cols, halo}}
	err := g.session.Collective(ctx, signature, func(r *comm.Round) error {
		g.number = r.Number()
		rowBytes := cols * t.Width()
		err := cmp.Or(t.CheckPlain(), checkCount(cols, t.Width()), checkCount(rows, rowBytes), checkCount(halo, rowBytes), r.Unreachable())
		if _, err := r.Agree(nil, err, nil); err != nil {
			return err
		}
		if err := agreeOnRoom(r, g.session, (g.hi-g.lo+2*halo)*rowBytes); err != nil {
			return err
		}
		g.cells = make([]T, (g.hi-g.lo+2*halo)*cols)
		codec.AddCollectable(g.session.Handles(), &g.handle, r.ID(), g)
		_, err = r.Agree(nil, nil, nil) // so that no call can bring the grid to a locale too soon
		return err
	})
	if err != nil {
		g.session.Handles().Remove(&g.handle)
		return nil, err
	}
	return g, nil
}

// Bounds returns the numbers of this locale's own rows, as [lo, hi).
func (g *Grid[T]) Bounds() (lo, hi int) { return g.lo, g.hi }

// Row returns a row itself, by its number in the whole grid. It panics unless
// lo-halo <= i < hi+halo.
func (g *Grid[T]) Row(i int) []T {
	if i < g.lo-g.halo || i >= g.hi+g.halo {
		panic(fmt.Sprintf("dist: row %d is not on locale %d, which has rows [%d:%d] with its halo", i, g.session.ID, g.lo-g.halo, g.hi+g.halo))
	}
	return g.rows(i, i+1)
}

func (g *Grid[T]) rows(from, to int) []T {
	first := g.lo - g.halo
	return g.cells[(from-first)*g.cols : (to-first)*g.cols : (to-first)*g.cols]
}

// UpdateHalo copies into every locale's halo what those rows' owners hold now.
func (g *Grid[T]) UpdateHalo(ctx context.Context) error {
	return g.session.Collective(ctx, signatureOf("UpdateHalo", g.number), func(r *comm.Round) error {
		var problem error
		if g.closed.Load() {
			problem = backend.Closed("grid")
		}
		if _, err := r.Agree(nil, problem, nil); err != nil {
			return err
		}
		return r.Exchange(g.haloParcels())
	})
}

// haloParcels covers every block within reach, as a halo may be deeper than one.
func (g *Grid[T]) haloParcels() (sends, receives []comm.Parcel) {
	add := func(to []comm.Parcel, peer, from, end int) []comm.Parcel {
		if from >= end {
			return to
		}
		return append(to, comm.Parcel{Peer: peer, Data: codec.Bytes(g.rows(from, end))})
	}
	for _, direction := range []int{-1, 1} {
		for peer := g.session.ID + direction; peer >= 0 && peer < g.layout.Owners; peer += direction {
			lo, hi := g.layout.Bounds(peer)
			if max(lo-g.hi, g.lo-hi) >= g.halo {
				break
			}
			sends = add(sends, peer, max(g.lo, lo-g.halo), min(g.hi, hi+g.halo))
			receives = add(receives, peer, max(lo, g.lo-g.halo), min(hi, g.hi+g.halo))
		}
	}
	return sends, receives
}

// Close ends the grid once every locale has called it. Its rows are Go's own
// memory, which is freed when nothing refers to it. A second call does nothing.
func (g *Grid[T]) Close(ctx context.Context) error {
	if g.closed.Swap(true) {
		return nil
	}
	defer g.session.Handles().Remove(&g.handle)
	return meet(ctx, g.session, "Grid.Close", g.number)
}
