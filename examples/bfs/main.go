// Bfs searches a random graph breadth first, as the Graph500 benchmark does, and
// validates the tree. Each visit is one small item in a Mailbox.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bfs: ")
	scale := flag.Int("scale", 16, "the graph has 2 to this power vertices")
	flag.Parse()
	if *scale < 1 || *scale > 40 {
		log.Fatal("-scale must be from 1 to 40")
	}
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale, *scale), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

// place is a vertex's place in the tree. The root is its own parent, at depth 1,
// and a vertex that was not reached has depth 0.
type place struct{ Parent, Depth int }

func run(ctx context.Context, locale *runtime.Locale, scale int) error {
	tree, err := dist.NewArray[place](ctx, locale, 1<<scale)
	if err != nil {
		return err
	}
	g, err := newGraph(ctx, locale, scale, tree)
	if err != nil {
		return err
	}
	root, start := randomEdge(scale, 0).From, time.Now()
	reached, depth, err := search(ctx, locale, g, tree, root)
	if err != nil {
		return err
	}
	elapsed := time.Since(start).Round(10 * time.Microsecond)
	if err := validate(ctx, g, tree, root); err != nil {
		return err
	}
	if err := tree.Close(ctx); err != nil || locale.ID != 0 {
		return err
	}
	fmt.Printf("%d of %d vertices in %d levels, on %d locales in %v, result ok\n", reached, tree.Len(), depth, locale.NumLocales, elapsed)
	return nil
}

// visit offers a vertex a place, which it takes if it has none yet.
type visit struct {
	Vertex int
	Place  place
}

func search(ctx context.Context, locale *runtime.Locale, g *graph, tree *dist.Array[place], root int) (reached, depth int, err error) {
	var frontier, next []int
	places := tree.Local()
	visits, err := runtime.NewMailbox(ctx, locale, func(_ int, visits []visit) {
		for _, v := range visits {
			if own := &places[v.Vertex-g.first]; own.Depth == 0 {
				*own, next = v.Place, append(next, v.Vertex)
			}
		}
	})
	if err == nil && locale.ID == 0 {
		err = visits.Post(ctx, tree.Owner(root), visit{root, place{root, 1}})
	}
	if err != nil {
		return 0, 0, err
	}
	for {
		if err := visits.Wait(ctx); err != nil {
			return 0, 0, err
		}
		frontier, next = next, frontier[:0]
		found, err := runtime.AllReduce(ctx, locale, len(frontier), runtime.Sum)
		if err != nil || found == 0 {
			return reached, depth, errors.Join(err, visits.Close(ctx))
		}
		reached, depth = reached+found, depth+1
		for _, from := range frontier {
			for _, to := range g.neighbours[from-g.first] {
				if err := visits.Post(ctx, tree.Owner(to), visit{to, place{from, depth + 1}}); err != nil {
					return 0, 0, err
				}
			}
		}
	}
}
