// Command buffers passes device buffers round a ring of locales, and exits 1 if
// any arrives wrong. With the argument "mixed", odd locales use their cores even
// if they have a GPU.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func pattern(sender, message, size int) []uint8 {
	data := make([]uint8, size)
	_, _ = rand.NewChaCha8([32]byte{byte(sender), byte(message)}).Read(data)
	return data
}

func main() {
	ctx, l := context.Background(), must(runtime.Init())
	dev := must(l.Device())
	if slices.Contains(os.Args, "mixed") && l.ID%2 == 1 {
		dev = l.CPU()
	}
	next, previous := (l.ID+1)%l.NumLocales, (l.ID+l.NumLocales-1)%l.NumLocales
	sizes := []int{0, 1, 64 << 10, 64<<10 + 1, 100_000, 100_000, 3 << 20, 40 << 20}
	largest := slices.Max(sizes)
	s, host, data := must(dev.NewStream()), must(dev.AllocHost(largest)), must(dev.Alloc(largest))

	// All send before any receives, from a buffer that a queued copy is still filling.
	sendAll := func() {
		for i, size := range sizes {
			copy(host.Bytes(), pattern(l.ID, i, size))
			check(s.Copy(data, host))
			check(runtime.SendBuffer(ctx, l, next, i%2, s, data.Slice(0, size)))
		}
	}
	receiveAll := func() {
		for i, size := range sizes {
			if size > 0 {
				if _, err := runtime.RecvBuffer(ctx, l, previous, i%2, s, data.Slice(0, size-1)); err == nil {
					log.Fatalf("%d bytes fitted into %d", size, size-1)
				}
			}
			got := make([]uint8, must(runtime.RecvBuffer(ctx, l, previous, i%2, s, data)))
			if check(device.Read(ctx, dev, got, data)); !slices.Equal(got, pattern(previous, i, size)) {
				log.Fatalf("locale %d got %d wrong bytes in place of %d", l.ID, len(got), size)
			}
		}
	}
	for range 2 {
		sendAll()
		receiveAll()
	}

	// A large message whose receiver waits comes straight from a buffer, which is then freed.
	if check(l.Barrier(ctx)); l.ID == 1 {
		got := make([]uint8, must(runtime.RecvBuffer(ctx, l, 0, 5, s, data)))
		if check(device.Read(ctx, dev, got, data)); !slices.Equal(got, pattern(0, 0, largest)[999:]) {
			log.Fatal("the awaited message is wrong")
		}
	} else if l.ID == 0 && next == 1 {
		own := must(dev.Alloc(largest))
		check(device.Write(ctx, dev, own, pattern(0, 0, largest)))
		check(runtime.SendBuffer(ctx, l, 1, 5, s, own.Slice(999, largest)))
		check(own.Close())
	}

	brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	_, err := runtime.RecvBuffer(brief, l, previous, 9, s, data)
	if cancel(); !errors.Is(err, context.DeadlineExceeded) {
		log.Fatalf("a receive with no send gave %v", err)
	}
	// What locale 0 sends outlasts its leaving, and what nobody receives holds nobody up.
	check(l.Barrier(ctx))
	check(runtime.SendBuffer(ctx, l, next, 9, s, data.Slice(0, 1<<20)))
	check(l.Barrier(ctx))
	switch l.ID {
	case 0:
		sendAll()
	case 1:
		time.Sleep(200 * time.Millisecond)
		receiveAll()
	}
	check(l.Close())
	fmt.Println("ok")
}
