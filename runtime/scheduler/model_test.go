package scheduler

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/streampool"
)

// modelGPU runs work only when a test says so, and the test takes the manager's
// steps too. In a synctest bubble, nothing then depends on timing.
type modelGPU struct {
	device.Device
	t       *testing.T
	m       *manager
	queues  int
	streams []*modelStream
	ran     []string
	asked   func(*modelStream) // called when the manager asks whether a stream is idle
	outruns bool               // all work is over whenever the manager asks about a marker
	fault   error              // fails all later work, as on a real one
}

type modelStream struct {
	device.Stream
	gpu      *modelGPU
	urgent   bool
	queue    []modelOperation
	hostUses uint64
}

// modelOperation is a kernel, or else a marker to record or wait for.
type modelOperation struct {
	kernel       string
	record, wait *bool
}

type modelMarker struct {
	device.Event
	gpu     *modelGPU
	reached *bool // of its latest Record
}

func onModelGPU(t *testing.T, queues int, test func(*modelGPU)) {
	synctest.Test(t, func(t *testing.T) { test(newModelGPU(t, queues)) })
}

func newModelGPU(t *testing.T, queues int) *modelGPU {
	g := &modelGPU{t: t, queues: queues}
	g.m = newManager(&Scheduler{pool: streampool.New(g, streampool.Options{}), wake: make(chan struct{}, 1)}, Options{})
	return g
}

func (g *modelGPU) Info() device.Info                       { return device.Info{Kind: device.CUDA, Queues: g.queues} }
func (g *modelGPU) NewMarker() (backend.Marker, error)      { return &modelMarker{gpu: g}, nil }
func (g *modelGPU) NewStream() (device.Stream, error)       { return g.newStream(false), nil }
func (g *modelGPU) NewUrgentStream() (device.Stream, error) { return g.newStream(true), nil }

func (g *modelGPU) newStream(urgent bool) *modelStream {
	s := &modelStream{gpu: g, urgent: urgent}
	g.streams = append(g.streams, s)
	return s
}

func (k *modelMarker) Reached() bool {
	for _, s := range k.gpu.streams {
		for k.gpu.outruns && s.advance() {
			continue
		}
	}
	return k.gpu.fault == nil && *k.reached
}

func (s *modelStream) HostUses() uint64 { return s.hostUses }
func (s *modelStream) Close() error     { return nil }

func (s *modelStream) Idle() (bool, error) {
	if s.gpu.asked != nil {
		s.gpu.asked(s)
	}
	return len(s.queue) == 0 || s.gpu.fault != nil, s.gpu.fault
}

func (s *modelStream) Record(e device.Event) error {
	reached := new(false)
	e.(*modelMarker).reached = reached
	s.queue = append(s.queue, modelOperation{record: reached})
	return nil
}

func (s *modelStream) WaitFor(e device.Event) error {
	s.queue = append(s.queue, modelOperation{wait: e.(*modelMarker).reached})
	return nil
}

// advance runs the stream's next kernel and the markers around it, if it may.
func (s *modelStream) advance() (moved bool) {
	for ranKernel := false; len(s.queue) > 0; s.queue, moved = s.queue[1:], true {
		switch next := s.queue[0]; {
		case next.record != nil:
			*next.record = true
		case next.wait != nil:
			if !*next.wait {
				return moved
			}
		case ranKernel:
			return moved
		default:
			ranKernel, s.gpu.ran = true, append(s.gpu.ran, next.kernel)
		}
	}
	return moved
}

// settle lets the manager do all that it can.
func (g *modelGPU) settle() {
	synctest.Wait() // for contexts to report their end
	for g.m.admit(); g.m.step(); g.m.admit() {
		continue
	}
	g.m.releaseSpares()
}

// round takes the given time to run one kernel of each stream.
func (g *modelGPU) round(each time.Duration) (moved bool) {
	time.Sleep(each)
	for _, s := range g.streams {
		moved = s.advance() || moved
	}
	g.settle()
	return moved
}

func (g *modelGPU) runAll(each time.Duration) {
	for g.settle(); g.round(each); {
		continue
	}
}

// held returns the kernels that are queued, stream by stream.
func (g *modelGPU) held() (kernels []string) {
	for _, s := range g.streams {
		for _, operation := range s.queue {
			if operation.kernel != "" {
				kernels = append(kernels, operation.kernel)
			}
		}
	}
	return kernels
}

func (g *modelGPU) holds(want ...string) {
	g.t.Helper()
	if g.settle(); !slices.Equal(slices.Sorted(slices.Values(g.held())), want) {
		g.t.Fatalf("the GPU holds %q, want %q", g.held(), want)
	}
}

func queueKernel(label string) func(device.Stream) error {
	return func(s device.Stream) error {
		own := s.(*modelStream)
		own.queue = append(own.queue, modelOperation{kernel: label})
		return nil
	}
}

func (g *modelGPU) submit(name, label string, after ...*Future) *Future {
	return g.m.Submit(context.Background(), Task{Name: name, After: after, Run: queueKernel(label)})
}

func (g *modelGPU) chain(name string, length int) (last *Future) {
	for range length {
		last = g.submit(name, name, last)
	}
	return last
}

// prove shows the manager that the tasks named "short" are so.
func (g *modelGPU) proveShort() {
	g.chain("short", 100)
	g.runAll(time.Microsecond)
	g.ran = nil
}

func (g *modelGPU) endedWith(f *Future, want error) {
	g.t.Helper()
	if g.settle(); !f.ended() {
		g.t.Fatalf("task %q has not ended", f.name)
	}
	if err := f.Wait(context.Background()); !errors.Is(err, want) {
		g.t.Fatalf("task %q ended with %v, want %v", f.name, err, want)
	}
}
