package talk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

// WorkerCommand is the hidden command that runs Worker.
const WorkerCommand = "talk-worker"

// envApart makes each locale act as if it had a node to itself.
const envApart = "GOLAUNCH_BENCH_APART"

const (
	largeBytes  = 4 << 20
	mostBatches = 1000
	measureFor  = 200 * time.Millisecond
)

type worker struct {
	ctx                context.Context
	l                  *runtime.Locale
	outgoing, incoming []byte
	array              *dist.Array[byte]
	echo               *runtime.Func[int, int]
}

// Worker is one locale of a measurement. It does what peer/talk.c does.
func Worker(names []string) int {
	if err := work(names); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func work(names []string) (err error) {
	if os.Getenv(envApart) != "" {
		id, count := os.Getenv(contract.EnvLocaleID), os.Getenv(contract.EnvNumLocales)
		if err := errors.Join(os.Setenv(contract.EnvNodeID, id), os.Setenv(contract.EnvNumNodes, count),
			os.Setenv(contract.EnvLocalID, "0"), os.Setenv(contract.EnvNumLocal, "1")); err != nil {
			return err
		}
	}
	w := worker{ctx: context.Background(), outgoing: bytes.Repeat([]byte{1}, largeBytes), incoming: bytes.Repeat([]byte{1}, largeBytes)}
	w.echo = runtime.Register("echo", func(_ context.Context, _ *runtime.Locale, n int) (int, error) { return n, nil })
	if w.l, err = runtime.Init(); err != nil {
		return err
	}
	for _, name := range names {
		switch name {
		case "small":
			err = w.measure(name, func(count int) error { return w.bounce(count, 8) }, 1000)
		case "large":
			err = w.measure(name, func(count int) error { return w.bounce(count, largeBytes) }, 8)
		case "stream":
			err = w.measure(name, w.stream, 8)
		case "allreduce":
			err = w.measure(name, func(count int) error { return w.allReduce(count, runtime.Sum) }, 1000)
		case "fold":
			err = w.measure(name, func(count int) error { return w.allReduce(count, func(a, b float64) float64 { return a + b }) }, 1000)
		case "on":
			err = w.measure(name, w.call, 1000)
		case "scatter":
			err = w.measureScatterAdd(name)
		case "mailbox":
			err = w.measureMailbox(name)
		case "add":
			err = w.measureAdd(name)
		case "halo":
			err = w.measureHalo(name, 128, 20)
		case "smallhalo":
			err = w.measureHalo(name, 32, 100)
		case "put":
			if w.array, err = dist.NewArray[byte](w.ctx, w.l, 2*largeBytes); err == nil {
				err = errors.Join(w.measure(name, w.put, 8), w.array.Close(w.ctx))
			}
		}
		if err != nil {
			return err
		}
	}
	return w.l.Close()
}

// measure prints the median time of one repetition, over batches of count.
func (w *worker) measure(name string, work func(count int) error, count int) error {
	var times []float64
	if err := work(2); err != nil {
		return err
	}
	for began, again := time.Now(), true; again; {
		err := w.l.Barrier(w.ctx)
		start := time.Now()
		if err == nil {
			err = work(count)
		}
		times = append(times, time.Since(start).Seconds()/float64(count))
		if err == nil {
			again, err = runtime.Broadcast(w.ctx, w.l, 0, len(times) < mostBatches && time.Since(began) < measureFor)
		}
		if err != nil {
			return err
		}
	}
	if w.l.ID == 0 {
		fmt.Println(name, median(times))
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (w *worker) bounce(count, size int) (err error) {
	for i := 0; i < count && err == nil; i++ {
		if i%2 == w.l.ID {
			err = runtime.Send(w.ctx, w.l, 1-w.l.ID, 0, w.outgoing[:size])
		} else {
			_, err = runtime.Recv(w.ctx, w.l, 1-w.l.ID, 0, w.incoming[:size])
		}
	}
	return err
}

func (w *worker) stream(count int) error {
	for range count {
		if err := w.bounce(1, largeBytes); err != nil {
			return err
		}
	}
	return w.bounce(2, 8)
}

func (w *worker) put(count int) (err error) {
	for i := 0; i < count && w.l.ID == 0 && err == nil; i++ {
		err = w.array.Put(w.ctx, largeBytes, w.outgoing)
	}
	return err
}

func (w *worker) call(count int) (err error) {
	for i := 0; i < count && w.l.ID == 0 && err == nil; i++ {
		_, err = w.echo.On(w.ctx, w.l, 1, i)
	}
	return err
}

func (w *worker) allReduce(count int, add func(a, b float64) float64) error {
	for i := range count {
		sum, err := runtime.AllReduce(w.ctx, w.l, float64(i), add)
		if err != nil {
			return err
		}
		if sum != float64(i*w.l.NumLocales) {
			return fmt.Errorf("AllReduce %d gave %v", i, sum)
		}
	}
	return nil
}
