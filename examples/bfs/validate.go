package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime/dist"
)

// validate checks this locale's part of what makes a tree a breadth-first one.
func validate(ctx context.Context, g *graph, tree *dist.Array[place], root int) error {
	if err := validateParents(ctx, g, tree, root); err != nil {
		return err
	}
	return validateEdges(ctx, g, tree)
}

// validateParents shows that every reached vertex has a path of its depth to the root.
func validateParents(ctx context.Context, g *graph, tree *dist.Array[place], root int) error {
	places := tree.Local()
	parents, above := make([]int, len(places)), make([]place, len(places))
	for i, p := range places {
		parents[i] = p.Parent
	}
	if err := tree.Gather(ctx, parents, above); err != nil {
		return err
	}
	for i, p := range places {
		isRight := p.Depth == 0 || p.Depth > 1 && p.Depth == above[i].Depth+1 && slices.Contains(g.neighbours[i], p.Parent)
		if g.first+i == root {
			isRight = p == place{root, 1}
		}
		if !isRight {
			return fmt.Errorf("wrong result: vertex %d has the place %+v, and its parent %+v", g.first+i, p, above[i])
		}
	}
	return nil
}

// validateEdges shows that no edge is a short cut, or leads out of the tree.
func validateEdges(ctx context.Context, g *graph, tree *dist.Array[place]) error {
	var ends []int
	for _, e := range g.made {
		ends = append(ends, e.From, e.To)
	}
	places := make([]place, len(ends))
	if err := tree.Gather(ctx, ends, places); err != nil {
		return err
	}
	for i, e := range g.made {
		if from, to := places[2*i].Depth, places[2*i+1].Depth; (from == 0) != (to == 0) || max(from-to, to-from) > 1 {
			return fmt.Errorf("wrong result: the edge %+v joins depths %d and %d", e, from, to)
		}
	}
	return nil
}
