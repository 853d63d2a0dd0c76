package conformance

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
)

func briefly(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), 20*time.Millisecond)
	tb.Cleanup(cancel)
	return ctx
}

func TestStreamsAreAsynchronousAndInOrder(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, g, s := r.host(8), r.host(8), r.gate(), r.stream()
		r.ok(g.hold(s))
		digits := rand.New(rand.NewPCG(1, 1)).Perm(100)
		for _, digit := range digits {
			r.ok(r.push(cell, zero, digit)(s))
		}
		r.is(s.Sync(briefly(r)), context.DeadlineExceeded)
		r.holdsDigits(cell)
		g.open()
		r.ok(s.Sync(r.Context()))
		r.holdsDigits(cell, digits...)
	})
}

func TestCopiesAndSlices(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		const size = 3<<20 + 5
		in, out, first, second, s := r.host(size), r.host(size), r.alloc(size), r.alloc(size+9), r.stream()
		_, _ = rand.NewChaCha8([32]byte{}).Read(in.Bytes())
		r.ok(s.Copy(first, in))
		r.ok(s.Copy(second.Slice(9, size+9), first))
		r.ok(s.Copy(out, second.Slice(4, size+9).Slice(5, size+5)))
		r.ok(s.Copy(out.Slice(1, 1), first.Slice(2, 2)))
		r.ok(s.Sync(r.Context()))
		if !slices.Equal(in.Bytes(), out.Bytes()) {
			r.Fatal("the bytes changed on the way")
		}
	})
}

func TestEveryBlockOfTheGridRunsOnce(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cells := make([]int32, numberGrid.X*numberGrid.Y*numberGrid.Z)
		buffer, s := r.alloc(4*len(cells)), r.stream()
		r.ok(device.Write(r.Context(), r.dev, buffer, cells))
		r.ok(s.Launch(r.kernels["number"], device.Shape{Grid: numberGrid}, buffer))
		r.ok(s.Sync(r.Context()))
		r.ok(device.Read(r.Context(), r.dev, cells, buffer))
		for i, got := range cells {
			if want := i/21*100 + i/7%3*10 + i%7; int(got) != want {
				r.Fatalf("cell %d is %d, want %d", i, got, want)
			}
		}
	})
}

func TestValuesOfEveryWidthArrive(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		sum, s := r.host(8), r.stream()
		r.ok(r.launch("total", sum, device.Value[int8](-3), device.Value[uint16](60000), device.Value[int32](-1<<20),
			device.Value[float32](0.5), device.Value[int64](1<<40), device.Value(0.25), device.Value[uint8](200), device.Value[uint64](1<<33))(s))
		r.ok(s.Sync(r.Context()))
		if got, want := device.View[float64](sum)[0], -3+60000-1<<20+0.5+1<<40+0.25+200+1<<33; got != want {
			r.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestEventsOrderAndTimeStreams(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, g := r.host(8), r.host(8), r.gate()
		producer, consumer, start, end := r.stream(), r.stream(), r.event(), r.event()
		r.ok(end.Sync(r.Context()))
		r.ok(producer.Record(start))
		r.ok(g.hold(producer))
		r.ok(r.launch("spin", device.Value(int64(2*time.Millisecond)))(producer))
		r.ok(r.push(cell, zero, 1)(producer))
		r.ok(producer.Record(end))
		r.ok(consumer.WaitFor(end))
		r.ok(r.push(cell, zero, 2)(consumer))
		r.is(end.Sync(briefly(r)), context.DeadlineExceeded)
		_, err := end.Since(start)
		r.says(err, "Sync")
		g.open()
		r.ok(consumer.Sync(r.Context()))
		r.holdsDigits(cell, 1, 2)
		if elapsed, err := end.Since(start); err != nil || elapsed < time.Millisecond {
			r.Fatalf("2 ms of work took %v, %v", elapsed, err)
		}
	})
}

func TestEachCallMayComeFromANewThread(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		cell, zero, s := r.host(8), r.host(8), r.stream()
		for digit := range 5 {
			result := make(chan error)
			go func() {
				runtime.LockOSThread() // and never unlocked, so the thread ends too
				result <- r.push(cell, zero, digit)(s)
			}()
			r.ok(<-result)
		}
		r.ok(s.Sync(r.Context()))
		r.holdsDigits(cell, 0, 1, 2, 3, 4)
	})
}

func TestMistakesAreErrorsAndHarmNothing(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		s, small, large, freed, stranger := r.stream(), r.host(8), r.alloc(16), r.alloc(8), newRig(r, cpu.New())
		r.ok(freed.Close())
		r.says(s.Copy(small, large), "16 bytes into a buffer of 8")
		r.is(s.Copy(small, freed.Slice(0, 8)), device.ErrClosed)
		r.is(r.launch("hold", freed)(s), device.ErrClosed)
		r.says(r.launch("hold", nil)(s), "nil")
		r.says(s.Copy(small, stranger.alloc(8)), "another device")
		r.says(stranger.launch("empty")(s), "another device")
		r.says(s.Record(stranger.event()), "another device")
		r.says(s.Launch(r.kernels["empty"], device.Shape{Grid: device.Dim{X: -1}}), "grid")
		r.says(s.Launch(r.kernels["empty"], device.Shape{Block: device.Dim{X: 64, Y: 32}}), "block")
		r.says(device.Write(r.Context(), r.dev, small, make([]int32, 3)), "longer than the buffer")
		_, err := r.dev.Alloc(0)
		r.says(err, "positive")
		_, err = r.dev.Alloc(1 << 50)
		r.says(err, "allocating")
		_, err = r.dev.Load(device.Source{Name: "formless"})
		r.says(err, "formless")
		r.ok(r.launch("empty")(s))
		r.ok(s.Close())
		r.is(r.launch("empty")(s), device.ErrClosed)
	})
}

func TestAClosedDeviceRefusesWork(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		s, err := r.dev.NewStream()
		r.ok(err)
		r.ok(r.dev.Close())
		r.is(r.launch("empty")(s), device.ErrClosed)
		_, err = r.dev.Alloc(8)
		r.is(err, device.ErrClosed)
	})
}
