package main

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/golaunch/golaunch/runtime"
)

func init() {
	cases["traffic"] = func() {
		for seed := range uint64(3) {
			traffic(seed)
		}
	}
	cases["refusals"] = refusals
	cases["limit"] = limit
	cases["interrupted"] = interrupted
}

// stream is the model of the messages from one locale to another with one tag,
// which both ends work out from the seed.
func stream(seed uint64, from, to, tag int) [][]byte {
	source := rand.NewChaCha8([32]byte{byte(seed), byte(from), byte(to), byte(tag)})
	random := rand.New(source)
	messages := make([][]byte, random.IntN(40))
	for i := range messages {
		// Sizes cluster round the powers of two, where a network changes its way.
		size := max(1<<random.IntN(17)+random.IntN(5)-2, 0)
		if random.IntN(60) == 0 {
			size = random.IntN(1 << 20)
		}
		messages[i] = make([]byte, size)
		_, _ = source.Read(messages[i])
	}
	return messages
}

// traffic has every locale send to every locale on several tags, all at once.
func traffic(seed uint64) {
	var all sync.WaitGroup
	for peer := range l.NumLocales {
		for _, tag := range []int{0, 1, -7} {
			all.Go(func() {
				for _, message := range stream(seed, l.ID, peer, tag) {
					check(runtime.Send(ctx, l, peer, tag, message))
					clear(message)
				}
			})
			all.Go(func() {
				time.Sleep(time.Duration(peer*(tag&3)) * time.Millisecond) // so some messages come early
				for i, want := range stream(seed, peer, l.ID, tag) {
					got := make([]byte, len(want)+i%3)
					n := must(runtime.Recv(ctx, l, peer, tag, got))
					expect(bytes.Equal(got[:n], want), "seed %d: message %d from %d with tag %d differs", seed, i, peer, tag)
				}
			})
		}
	}
	all.Wait()
}

func refusals() {
	type point struct {
		X, y float32
		Z    [3]int8
	}
	sent := []point{{1, 2, [3]int8{3}}, {4, 5, [3]int8{6}}, {X: float32(l.ID)}}
	check(runtime.Send(ctx, l, next(), 1, sent))
	got := make([]point, 4)
	expectError(errorOf(runtime.Recv(ctx, l, previous(), 1, got[:2])), "has 3 elements", "holds 2")
	expectError(errorOf(runtime.Recv(ctx, l, previous(), 1, make([]int64, 99))), "another type than int64")
	expect(errors.Is(errorOf(runtime.Recv(cancelled(), l, previous(), 1, got)), context.Canceled), "Recv ignores its context")
	sent[2].X = float32(previous())
	n := must(runtime.Recv(ctx, l, previous(), 1, got))
	expect(slices.Equal(got[:n], sent), "after refusals, got %v", got[:n])

	check(runtime.Send(ctx, l, next(), 2, make([]struct{}, 5)))
	expect(must(runtime.Recv(ctx, l, previous(), 2, make([]struct{}, 9))) == 5, "empty elements are miscounted")

	expectError(runtime.Send(ctx, l, next(), 3, []string{"a"}), "string holds pointers")
	expectError(errorOf(runtime.Recv(ctx, l, next(), 3, []struct{ p *int }{{nil}})), "holds pointers")
	expectError(runtime.Send(ctx, l, l.NumLocales, 3, []int{1}), "only the locales from 0")
	expectError(errorOf(runtime.Recv(ctx, l, -1, 3, []int{1})), "only the locales from 0")
	expect(errors.Is(runtime.Send(cancelled(), l, next(), 3, []int{1}), context.Canceled), "Send ignores its context")
	expect(errors.Is(errorOf(runtime.Recv(briefly(), l, previous(), 3, []int{1})), context.Canceled), "a failed Send sent something")
}

// limit fills the last locale's allowance for locale 0, which may be itself.
func limit() {
	const bulk, other, signal = 1, 2, 3
	megabyte := make([]byte, 1<<20)
	var receiver sync.WaitGroup
	if l.ID == last() {
		receiver.Go(func() {
			buffer := make([]byte, 1<<20)
			must(runtime.Recv(ctx, l, 0, other, buffer))
			must(runtime.Recv(ctx, l, 0, signal, buffer))
			for i := range 66 {
				must(runtime.Recv(ctx, l, 0, bulk, buffer))
				expect(buffer[0] == byte(i), "message %d came as number %d", buffer[0], i)
			}
		})
	}
	if l.ID == 0 {
		send := func(ctx context.Context, i int) error {
			megabyte[0] = byte(i)
			return runtime.Send(ctx, l, last(), bulk, megabyte)
		}
		for i := range 64 {
			check(send(ctx, i))
		}
		expect(errors.Is(send(briefly(), 99), context.Canceled), "more than 64 MiB may be pending")
		check(runtime.Send(ctx, l, last(), other, megabyte)) // its Recv waits, so the limit must not hold it
		check(runtime.Send(ctx, l, last(), signal, megabyte))
		check(send(ctx, 64))
		check(send(ctx, 65))
	}
	receiver.Wait()
}

// countdown ends after it has been asked a number of times. A timer would hardly
// ever fire in the middle of a message.
type countdown struct {
	context.Context
	cancel func()
	left   int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// interrupted cancels sends and receives at random points of long messages. Each
// that was reported sent must arrive once, whole and in order.
func interrupted() {
	const count, length = 12, 1 << 18
	impatiently := func(random *rand.Rand, attempt func(context.Context) error) {
		for patience := 3; ; patience++ {
			brief, cancel := context.WithCancel(ctx)
			err := attempt(&countdown{brief, cancel, random.IntN(patience)})
			if cancel(); !errors.Is(err, context.Canceled) {
				check(err)
				return
			}
		}
	}
	message := func(i int) []int64 { return slices.Repeat([]int64{int64(i), 1, 2, 3}, length/4) }
	var sender sync.WaitGroup
	sender.Go(func() {
		random := rand.New(rand.NewPCG(1, uint64(l.ID)))
		for i := range count {
			data := message(i)
			impatiently(random, func(ctx context.Context) error { return runtime.Send(ctx, l, next(), 0, data) })
			clear(data)
		}
	})
	random := rand.New(rand.NewPCG(2, uint64(l.ID)))
	for i := range count {
		got := make([]int64, length)
		impatiently(random, func(ctx context.Context) error {
			clear(got)
			return errorOf(runtime.Recv(ctx, l, previous(), 0, got))
		})
		expect(slices.Equal(got, message(i)), "message %d differs", i)
	}
	sender.Wait()
}
