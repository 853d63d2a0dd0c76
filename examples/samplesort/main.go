// Samplesort sorts keys: the locales agree on splitters, send each other the
// keys between them, and sort what they get.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime"
)

const samplesEach = 64

func main() {
	log.SetFlags(0)
	log.SetPrefix("samplesort: ")
	count := flag.Int("keys", 1_000_000, "keys on each locale")
	flag.Parse()
	if *count < 1 {
		log.Fatal("-keys must be at least 1")
	}
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale, *count), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, locale *runtime.Locale, count int) error {
	random, keys := rand.New(rand.NewPCG(1, uint64(locale.ID))), make([]uint64, count)
	for i := range keys {
		keys[i] = random.Uint64() >> random.IntN(40) // far from uniform
	}
	start := time.Now()
	sorted, err := sampleSort(ctx, locale, keys)
	if err != nil {
		return err
	}
	elapsed := time.Since(start).Round(time.Millisecond)
	if err := check(ctx, locale, keys, sorted); err != nil || locale.ID != 0 {
		return err
	}
	fmt.Printf("%d keys on %d locales in %v, result ok\n", count*locale.NumLocales, locale.NumLocales, elapsed)
	return nil
}

// sampleSort returns this locale's part of the sorted whole.
func sampleSort(ctx context.Context, locale *runtime.Locale, keys []uint64) ([]uint64, error) {
	gathered, err := runtime.AllGather(ctx, locale, keys[:min(len(keys), samplesEach)])
	if err != nil {
		return nil, err
	}
	samples := slices.Sorted(slices.Values(slices.Concat(gathered...)))
	splitters := make([]uint64, locale.NumLocales-1)
	for i := range splitters {
		splitters[i] = samples[(i+1)*len(samples)/locale.NumLocales]
	}
	buckets := make([][]uint64, locale.NumLocales)
	for _, key := range keys {
		owner, _ := slices.BinarySearch(splitters, key)
		buckets[owner] = append(buckets[owner], key)
	}
	received, err := runtime.AllToAll(ctx, locale, buckets)
	own := slices.Concat(received...)
	slices.Sort(own)
	return own, err
}

// check tests that the parts are in order, and hold the keys that there were.
func check(ctx context.Context, locale *runtime.Locale, before, after []uint64) error {
	change := []uint64{uint64(len(after) - len(before)), digest(after) - digest(before)}
	if err := runtime.AllReduceSlice(ctx, locale, change, runtime.Sum); err != nil {
		return err
	}
	var ends []uint64
	if len(after) > 0 {
		ends = []uint64{after[0], after[len(after)-1]}
	}
	allEnds, err := runtime.AllGather(ctx, locale, ends)
	switch {
	case err != nil:
		return err
	case change[0] != 0 || change[1] != 0:
		return errors.New("wrong result: keys were lost or changed")
	case !slices.IsSorted(after) || !slices.IsSorted(slices.Concat(allEnds...)):
		return errors.New("wrong result: the keys are out of order")
	}
	return nil
}

// digest does not depend on the keys' order.
func digest(keys []uint64) (sum uint64) {
	for _, key := range keys {
		sum += rand.NewPCG(key, 0).Uint64()
	}
	return sum
}
