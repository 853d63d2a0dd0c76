package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
	"github.com/golaunch/golaunch/runtime/runtimetest"
)

func TestOnlyABreadthFirstTreeIsValid(t *testing.T) {
	square := &graph{made: []edge{{0, 1}, {1, 2}, {2, 3}, {3, 0}}, neighbours: [][]int{{1, 3}, {0, 2}, {1, 3}, {2, 0}}}
	runtimetest.Run(t, 1, func(ctx context.Context, l *runtime.Locale) error {
		tree, err := dist.NewArray[place](ctx, l, 4)
		if err != nil {
			return err
		}
		for name, places := range map[string][]place{
			"right":              {{0, 1}, {0, 2}, {1, 3}, {0, 2}},
			"depth first":        {{0, 1}, {0, 2}, {1, 3}, {2, 4}},
			"a missed vertex":    {{0, 1}, {0, 2}, {}, {0, 2}},
			"an edge too many":   {{0, 1}, {0, 2}, {0, 2}, {0, 2}},
			"a cycle of parents": {{0, 1}, {2, 2}, {1, 3}, {0, 2}},
			"nothing":            {{}, {}, {}, {}},
		} {
			copy(tree.Local(), places)
			if err := validate(ctx, square, tree, 0); (err == nil) != (name == "right") {
				return fmt.Errorf("%s gives the error %w", name, err)
			}
		}
		return tree.Close(ctx)
	})
}
