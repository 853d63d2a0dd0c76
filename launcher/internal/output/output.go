package output

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Options says where a job's output goes.
type Options struct {
	Stdout, Stderr *os.File
	Locales        int
	Label          bool
	Dir            string // for the locales' files, in place of Stdout and Stderr
	TraceFile      string
	Host           func(locale int) string
}

// Output is a job's destinations. Its methods never block.
type Output struct {
	byStream [wire.NumStreams]*sink
	messages *sink
	sinks    []*sink
	failures chan error
}

// Open creates any files.
func Open(options Options) (*Output, error) {
	o := &Output{failures: make(chan error, wire.NumStreams)}
	o.messages = o.addMerger(options.Stderr, "stderr", options)
	o.byStream[wire.Stdout], o.byStream[wire.Stderr] = o.messages, o.messages
	switch {
	case options.Dir != "":
		files, err := newDirectory(options.Dir, options.Locales)
		if err != nil {
			return nil, fmt.Errorf("--output-dir: %w", err)
		}
		o.byStream[wire.Stdout] = o.add(files)
		o.byStream[wire.Stderr] = o.byStream[wire.Stdout]
	// Two writers to one pipe or terminal would tear each other's lines.
	case !sameFile(options.Stdout, options.Stderr):
		o.byStream[wire.Stdout] = o.addMerger(options.Stdout, "stdout", options)
	}
	if options.TraceFile != "" {
		trace, err := newTimeline(options.TraceFile, options.Locales, options.Host)
		if err != nil {
			return nil, fmt.Errorf("--trace: %w", err)
		}
		o.byStream[wire.Trace] = o.add(trace)
	}
	return o, nil
}

func (o *Output) add(to destination) *sink {
	s := newSink(to, func(err error) { o.failures <- err })
	o.sinks = append(o.sinks, s)
	return s
}

func (o *Output) addMerger(file *os.File, name string, options Options) *sink {
	fd := file.Fd()
	return o.add(newMerger(&descriptor{fd: int(fd), name: name}, options.Label, options.Locales == 1 && !options.Label, isatty.IsTerminal(fd)))
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Put queues a chunk, and takes over its memory.
func (o *Output) Put(chunk *wire.Chunk, creditor Creditor) {
	if s := o.byStream[chunk.Stream]; s != nil {
		s.put(chunk, creditor)
	}
}

// Write queues whole lines of golaunch's own for stderr.
func (o *Output) Write(lines []byte) (int, error) {
	o.messages.put(&wire.Chunk{Stream: self.stream, Locale: self.locale, Data: bytes.Clone(lines)}, nil)
	return len(lines), nil
}

// Failures delivers the first error of each destination.
func (o *Output) Failures() <-chan error { return o.failures }

// CloseStreams finishes all destinations but stderr, which can still report
// their failures. The channel is closed once they are written.
func (o *Output) CloseStreams() <-chan struct{} { return closeAll(o.sinks[1:]) }

// CloseMessages does the same for stderr.
func (o *Output) CloseMessages() <-chan struct{} { return closeAll(o.sinks[:1]) }

func closeAll(sinks []*sink) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, s := range sinks {
			s.close()
		}
		for _, s := range sinks {
			<-s.done
		}
	}()
	return done
}

// descriptor writes to an inherited descriptor. Unlike os.File it lets the job
// be ended in order after a broken pipe, and bears with a non-blocking one.
type descriptor struct {
	fd      int
	name    string
	widened bool
}

func (d *descriptor) Write(data []byte) (written int, err error) {
	if len(data) >= proc.FloodSize && !d.widened {
		d.widened = true
		proc.WidenPipe(d.fd, 1<<20)
	}
	for written < len(data) {
		n, err := unix.Write(d.fd, data[written:])
		switch {
		case err == nil:
			written += n
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(d.fd), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return written, &fs.PathError{Op: "write", Path: d.name, Err: err}
		}
	}
	return written, nil
}
