// Package buffers measures how fast device buffers move between two locales,
// beside a copy within one.
package buffers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
)

// WorkerCommand is the hidden command that runs Worker.
const WorkerCommand = "buffers-worker"

// Main is `golaunch-bench buffers`.
func Main(args []string) int {
	self, _ := os.Executable()
	flags := pflag.NewFlagSet("golaunch-bench buffers", pflag.ContinueOnError)
	golaunch := flags.String("golaunch", filepath.Join(filepath.Dir(self), "golaunch"), "the golaunch to use")
	share := flags.String("gpu-share", "time", "how the two locales share the GPU")
	mebibytes := flags.Uint16("mib", 256, "the size of a buffer")
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err == nil && (flags.NArg() > 0 || *mebibytes == 0) {
		err = errors.New("it takes only flags, and a size of 1 or more")
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v; see --help\n", flags.Name(), err)
		return 2
	}
	job := exec.Command(*golaunch, "-q", "-nl", "2", "--gpu-share", *share, self, WorkerCommand, fmt.Sprint(int(*mebibytes)<<20))
	job.Stdout, job.Stderr = os.Stdout, os.Stderr
	if err := job.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", flags.Name(), err)
		return 1
	}
	return 0
}

// Worker is one of the two locales. Its argument is the size in bytes.
func Worker(args []string) int {
	if len(args) != 1 {
		return 2
	}
	size, err := strconv.Atoi(args[0])
	if err == nil {
		err = work(context.Background(), size)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

type worker struct {
	locale *runtime.Locale
	device device.Device
	stream device.Stream
}

func work(ctx context.Context, size int) error {
	l, err := runtime.Init()
	if err != nil {
		return err
	}
	defer l.Close()
	d, err := l.Device()
	if err != nil {
		return err
	}
	stream, streamErr := d.NewStream()
	first, firstErr := d.Alloc(size)
	second, secondErr := d.Alloc(size)
	pinned, pinnedErr := d.AllocHost(size)
	if err := errors.Join(streamErr, firstErr, secondErr, pinnedErr); err != nil {
		return err
	}
	w := worker{l, d, stream}
	if l.ID == 0 {
		fmt.Printf("%d MiB on %s, medians\n", size>>20, d.Info().Name)
	}
	for _, test := range []struct {
		title         string
		rounds, moves int
		round         func() error
	}{
		{"a copy within one locale", 50, 1, func() error { return w.copyAlone(ctx, first, second) }},
		{"the same through pinned memory", 5, 1, func() error { return w.copyAlone(ctx, first, pinned, second) }},
		{"between locales, back and forth", 50, 2, func() error { return w.bounce(ctx, first, second) }},
		{"each sends, then receives", 50, 2, func() error { return w.swap(ctx, first, second) }},
	} {
		if err := w.report(ctx, test.title, test.rounds, test.moves*size, test.round); err != nil {
			return err
		}
	}
	return w.verify(ctx, first, second)
}

func (w worker) report(ctx context.Context, title string, rounds, bytes int, round func() error) error {
	if err := errors.Join(round(), w.locale.Barrier(ctx)); err != nil {
		return err
	}
	times := make([]time.Duration, rounds)
	for i := range times {
		start := time.Now()
		if err := round(); err != nil {
			return err
		}
		times[i] = time.Since(start)
	}
	if slices.Sort(times); w.locale.ID == 0 {
		fmt.Printf("%-32s %8.1f GB/s\n", title, float64(bytes)/times[rounds/2].Seconds()/1e9)
	}
	return nil
}

// copyAlone has locale 0 copy each buffer to the next.
func (w worker) copyAlone(ctx context.Context, buffers ...device.Buffer) error {
	if w.locale.ID != 0 {
		return nil
	}
	for i, to := range buffers[1:] {
		if err := w.stream.Copy(to, buffers[i]); err != nil {
			return err
		}
	}
	return w.stream.Sync(ctx)
}

func (w worker) swap(ctx context.Context, out, in device.Buffer) error {
	other := 1 - w.locale.ID
	err := runtime.SendBuffer(ctx, w.locale, other, 0, w.stream, out)
	if err == nil {
		_, err = runtime.RecvBuffer(ctx, w.locale, other, 0, w.stream, in)
	}
	return err
}

// bounce takes locale 0's out through locale 1 and back into its in.
func (w worker) bounce(ctx context.Context, out, in device.Buffer) error {
	l := w.locale
	if l.ID == 0 {
		if err := runtime.SendBuffer(ctx, l, 1, 0, w.stream, out); err != nil {
			return err
		}
	}
	if _, err := runtime.RecvBuffer(ctx, l, 1-l.ID, 0, w.stream, in); err != nil || l.ID == 0 {
		return err
	}
	return runtime.SendBuffer(ctx, l, 0, 0, w.stream, in)
}

// verify bounces fresh data, which no earlier round can have left in place.
func (w worker) verify(ctx context.Context, out, in device.Buffer) error {
	sent, got := make([]uint64, out.Len()/8), make([]uint64, out.Len()/8)
	for i := range sent {
		sent[i] = rand.Uint64()
	}
	err := errors.Join(device.Write(ctx, w.device, out, sent), w.bounce(ctx, out, in), device.Read(ctx, w.device, got, in))
	if err == nil && w.locale.ID == 0 && !slices.Equal(sent, got) {
		return errors.New("the data came back changed")
	}
	return err
}
