// Package cpu is the device that runs Go functions on the process's own cores.
// Its streams are asynchronous and in order, as a GPU's are.
//
// When work on a stream fails, the stream skips what is queued behind it until
// Idle, Sync or Close has reported the error. After that it works again.
package cpu

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type processor struct {
	workers int
	closed  atomic.Bool
}

// New returns a device that uses GOMAXPROCS CPUs, which under golaunch are the
// locale's.
func New() device.Device { return &processor{workers: runtime.GOMAXPROCS(0)} }

// Go queues a function on a CPU stream. Its error or panic fails the stream.
func Go(s device.Stream, work func() error) error {
	own, ok := s.(*stream)
	if !ok {
		return fmt.Errorf("cpu.Go needs a stream of the CPU device, not a %T: on a GPU, launch a kernel", s)
	}
	return own.enqueue(operation{work: work})
}

func (p *processor) Info() device.Info {
	return device.Info{Kind: device.CPU, Name: "CPU", Queues: p.workers}
}

func (p *processor) check() error {
	if p.closed.Load() {
		return backend.Closed("device")
	}
	return nil
}

func (p *processor) NewStream() (device.Stream, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return &stream{owner: p}, nil
}

func (p *processor) NewEvent() (device.Event, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return &event{owner: p}, nil
}

func (p *processor) Close() error {
	p.closed.Store(true)
	return nil
}
