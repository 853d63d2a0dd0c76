//go:build cgo && linux

package cuda

// #include "driver.h"
import "C"

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type gpu struct {
	id      C.int
	info    device.Info
	primary atomic.Uintptr // the context: 0 before first use and after Close

	mu      sync.Mutex
	closed  bool
	modules map[string]C.handle // by image or source, so that kernels share one

	raisingShared sync.Mutex
	gathered      gathered
}

func devices() ([]device.Device, error) {
	if err := startDriver(); err != nil {
		return nil, err
	}
	var count C.int
	if err := check("counting GPUs", C.gl_cuDeviceGetCount(&count)); err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, fmt.Errorf("%w: the NVIDIA driver lists none", ErrNoGPU)
	}
	gpus := make([]device.Device, count)
	for ordinal := range count {
		g := &gpu{modules: map[string]C.handle{}}
		name, pci := make([]byte, 256), make([]byte, 32)
		code := C.gl_cuDeviceGet(&g.id, ordinal)
		code = cmp.Or(code, C.gl_cuDeviceGetName(chars(name), C.int(len(name)), g.id))
		code = cmp.Or(code, C.gl_cuDeviceGetPCIBusId(chars(pci), C.int(len(pci)), g.id))
		if err := check(fmt.Sprintf("describing GPU %d", int(ordinal)), code); err != nil {
			return nil, err
		}
		g.info = device.Info{
			Kind: device.CUDA,
			Name: unix.ByteSliceToString(name),
			PCI:  strings.ToLower(unix.ByteSliceToString(pci)),
		}
		if err := g.describeShare(); err != nil {
			return nil, err
		}
		gpus[ordinal] = g
	}
	return gpus, nil
}

func (g *gpu) Info() device.Info { return g.info }

// context is for things that exist, and so have opened it. The wrappers in
// driver.c refuse the 0 that it returns after Close.
func (g *gpu) context() C.handle { return C.handle(g.primary.Load()) }

// open makes the context on first use.
func (g *gpu) open() error {
	if g.context() != 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return backend.Closed("device")
	}
	if g.context() != 0 {
		return nil
	}
	var primary C.handle
	if err := check("opening GPU "+g.info.PCI, C.gl_cuDevicePrimaryCtxRetain(&primary, g.id)); err != nil {
		return err
	}
	g.primary.Store(uintptr(primary))
	return nil
}

func (g *gpu) Close() error {
	g.gathered.flush()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	primary := C.handle(g.primary.Swap(0))
	if primary == 0 {
		return nil
	}
	// The context outlives this device if another library holds it too.
	var code C.int
	for _, module := range g.modules {
		code = cmp.Or(code, C.gl_cuModuleUnload(primary, module))
	}
	return check("closing GPU "+g.info.PCI, cmp.Or(code, C.gl_cuDevicePrimaryCtxRelease_v2(g.id)))
}

func do(s device.Stream, call func() error) error {
	own, ok := s.(*stream)
	if !ok {
		return fmt.Errorf("cuda.Do needs a stream of a CUDA device, not a %T", s)
	}
	own.hostUses.Add(1)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmp.Or(own.usable(), check("making the context current", C.gl_bind(own.owner.context()))); err != nil {
		return err
	}
	return call()
}
