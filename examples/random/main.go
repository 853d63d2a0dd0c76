// Random adds to random elements of a table that is spread over the locales, as
// the RandomAccess benchmark does. The owners take no part in that.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

const (
	tableLength = 1 << 20
	batchLength = 1 << 16
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("random: ")
	count := flag.Int("updates", 100_000, "updates by each locale")
	flag.Parse()
	if *count < 1 {
		log.Fatal("-updates must be at least 1")
	}
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale, *count), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

// updates yields a locale's indices and amounts in batches, the same each time.
func updates(id, count int) iter.Seq2[[]int, []int64] {
	return func(yield func([]int, []int64) bool) {
		random := rand.New(rand.NewPCG(1, uint64(id)))
		indices, amounts := make([]int, batchLength), make([]int64, batchLength)
		for left := count; left > 0; left -= batchLength {
			length := min(left, batchLength)
			for k := range length {
				indices[k], amounts[k] = random.IntN(tableLength), random.Int64()
			}
			if !yield(indices[:length], amounts[:length]) {
				return
			}
		}
	}
}

func run(ctx context.Context, locale *runtime.Locale, count int) error {
	table, err := dist.NewArray[int64](ctx, locale, tableLength)
	if err != nil {
		return err
	}
	start := time.Now()
	for indices, amounts := range updates(locale.ID, count) {
		if err := dist.ScatterAdd(ctx, table, indices, amounts); err != nil {
			return err
		}
	}
	if err := locale.Barrier(ctx); err != nil {
		return err
	}
	elapsed := time.Since(start)

	// Each owner works out what its own block must hold.
	lo, hi := table.Bounds()
	want := make([]int64, hi-lo)
	for id := range locale.NumLocales {
		for indices, amounts := range updates(id, count) {
			for k, i := range indices {
				if lo <= i && i < hi {
					want[i-lo] += amounts[k]
				}
			}
		}
	}
	if !slices.Equal(table.Local(), want) {
		return fmt.Errorf("wrong result: an update to locale %d's block was lost", locale.ID)
	}
	if err := table.Close(ctx); err != nil || locale.ID != 0 {
		return err
	}
	total := count * locale.NumLocales
	fmt.Printf("%d updates on %d locales, %.3g million a second, result ok\n", total, locale.NumLocales, float64(total)/elapsed.Seconds()/1e6)
	return nil
}
