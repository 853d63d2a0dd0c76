package main

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

const edgesForEachVertex = 16

type edge struct{ From, To int }

// randomEdge returns one edge of a Kronecker graph, the same on any locale. Each
// bit of its ends picks a quarter of the adjacency matrix, with Graph500's odds.
func randomEdge(scale, number int) (e edge) {
	random := rand.NewPCG(uint64(number), 500)
	for range scale {
		e.From, e.To = 2*e.From, 2*e.To
		switch percent := random.Uint64() % 100; {
		case percent < 57:
		case percent < 57+19:
			e.To++
		case percent < 57+19+19:
			e.From++
		default:
			e.From, e.To = e.From+1, e.To+1
		}
	}
	// The low numbers have most of the edges, and must not all be one locale's.
	shuffle := func(vertex int) int { return int(uint64(vertex) * 0x9e3779b97f4a7c15 & (1<<scale - 1)) }
	return edge{shuffle(e.From), shuffle(e.To)}
}

// graph is one locale's part.
type graph struct {
	made       []edge  // its share of the list of edges
	first      int     // of its own vertices
	neighbours [][]int // of each of those
}

// newGraph gives each vertex to the locale that has its place in the tree.
func newGraph(ctx context.Context, locale *runtime.Locale, scale int, tree *dist.Array[place]) (*graph, error) {
	lo, hi := tree.Bounds()
	g := &graph{first: lo, neighbours: make([][]int, hi-lo)}
	ends, err := runtime.NewMailbox(ctx, locale, func(_ int, edges []edge) {
		for _, e := range edges {
			g.neighbours[e.From-lo] = append(g.neighbours[e.From-lo], e.To)
		}
	})
	for number := locale.ID; number < edgesForEachVertex<<scale && err == nil; number += locale.NumLocales {
		e := randomEdge(scale, number)
		g.made = append(g.made, e)
		err = errors.Join(ends.Post(ctx, tree.Owner(e.From), e), ends.Post(ctx, tree.Owner(e.To), edge{e.To, e.From}))
	}
	if err != nil {
		return nil, err
	}
	return g, ends.Close(ctx)
}
