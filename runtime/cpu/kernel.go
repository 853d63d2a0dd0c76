package cpu

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type kernel struct {
	owner  *processor
	source device.Source
}

func (k *kernel) Name() string    { return k.source.Name }
func (k *kernel) Handle() uintptr { return 0 }

func (p *processor) Load(source device.Source) (device.Kernel, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if source.Go == nil {
		return nil, fmt.Errorf("kernel %q cannot run on the CPU: give its Source a Go function", source.Name)
	}
	return &kernel{p, source}, nil
}

func (s *stream) Launch(k device.Kernel, shape device.Shape, args ...device.Arg) error {
	own, ok := k.(*kernel)
	if !ok || own.owner != s.owner {
		return backend.Foreign("kernel")
	}
	if err := backend.Normalize(&shape); err != nil {
		return own.failed(err)
	}
	for i, arg := range args {
		if b, isBuffer := arg.(device.Buffer); isBuffer || arg == nil {
			if err := s.owner.checkBuffer(b); err != nil {
				return own.failed(fmt.Errorf("argument %d: %w", i, err))
			}
		}
	}
	grid, kept := shape.Grid, slices.Clone(args)
	return s.enqueue(operation{work: func() error {
		return own.failed(s.owner.spread(grid.X*grid.Y*grid.Z, func(i int) {
			own.source.Go(device.Dim{X: i % grid.X, Y: i / grid.X % grid.Y, Z: i / grid.X / grid.Y}, kept)
		}))
	}})
}

func (k *kernel) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kernel %q: %w", k.Name(), err)
}

// spread calls body(0) to body(n-1) on all cores, and stops early at a panic.
func (p *processor) spread(n int, body func(i int)) error {
	if n == 1 {
		return protect(func() error { body(0); return nil })
	}
	// Each worker claims several indices at a time, and comes back often enough
	// to even out the load.
	const claimsPerWorker = 8
	stride := max(1, n/(p.workers*claimsPerWorker))
	var (
		next    atomic.Int64
		failure atomic.Pointer[error]
		workers sync.WaitGroup
	)
	claim := func() {
		for failure.Load() == nil {
			from := int(next.Add(int64(stride))) - stride
			if from >= n {
				break
			}
			for i := from; i < min(from+stride, n); i++ {
				body(i)
			}
		}
	}
	for range min(n, p.workers) {
		workers.Go(func() {
			err := backend.ErrGoexit
			defer func() {
				if err != nil {
					failure.CompareAndSwap(nil, &err)
				}
			}()
			err = protect(func() error { claim(); return nil })
		})
	}
	workers.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// protect returns work's error or its panic.
func protect(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = backend.Panicked(value)
		}
	}()
	return work()
}
