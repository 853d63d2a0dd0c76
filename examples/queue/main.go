// Queue counts the primes below ten million. Locale 0 keeps the queue of ranges,
// and gives the next to whichever locale is free.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/golaunch/golaunch/runtime"
)

const (
	limit       = 10_000_000
	knownPrimes = 664_579
	tasks       = 100
)

type span struct{ From, To int }

var countPrimes = runtime.Register("countPrimes", func(_ context.Context, _ *runtime.Locale, s span) (int, error) {
	isComposite := make([]bool, s.To-s.From)
	for factor := 2; factor*factor < s.To; factor++ {
		for n := max(factor, (s.From+factor-1)/factor) * factor; n < s.To; n += factor {
			isComposite[n-s.From] = true
		}
	}
	primes := 0
	for n := max(s.From, 2); n < s.To; n++ {
		if !isComposite[n-s.From] {
			primes++
		}
	}
	return primes, nil
})

func main() { runtime.Main(run) }

func run(ctx context.Context, locale *runtime.Locale) error {
	queue := make(chan span, tasks)
	for i := range tasks {
		queue <- span{i * limit / tasks, (i + 1) * limit / tasks}
	}
	close(queue)

	primes, done, errs := make([]int, locale.NumLocales), make([]int, locale.NumLocales), make([]error, locale.NumLocales)
	var feeders sync.WaitGroup
	for id := range locale.NumLocales {
		feeders.Go(func() {
			for task := range queue {
				var found int
				if found, errs[id] = countPrimes.On(ctx, locale, id, task); errs[id] != nil {
					return
				}
				primes[id] += found
				done[id]++
			}
		})
	}
	feeders.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}

	total := 0
	for _, found := range primes {
		total += found
	}
	if total != knownPrimes {
		return fmt.Errorf("wrong result: %d primes, not %d", total, knownPrimes)
	}
	fmt.Printf("%d primes, with the tasks shared as %v, result ok\n", total, done)
	return nil
}
