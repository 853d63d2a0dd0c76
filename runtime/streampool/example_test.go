package streampool_test

import (
	"context"
	"fmt"
	"log"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/streampool"
)

func Example() {
	pool := streampool.New(cpu.New(), streampool.Options{MaxStreams: 4})
	defer pool.Close()
	finish := make(chan error)
	defer close(finish)

	// Each round leaves work behind, so the next gets another stream.
	for range 2 {
		lease, err := pool.Get(context.Background())
		if err == nil {
			err = cpu.Go(lease.Stream(), func() error { return <-finish })
		}
		lease.Release()
		if err != nil {
			log.Print(err)
		}
	}
	fmt.Println(pool.Stats().Busy, "busy streams")
	// Output: 2 busy streams
}
