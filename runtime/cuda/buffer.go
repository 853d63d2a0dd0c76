//go:build cgo && linux

package cuda

// #include "driver.h"
import "C"

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type allocation struct {
	owner    *gpu
	address  C.handle
	pinned   unsafe.Pointer // the same address, if Go can reach it
	size     int
	loans    sync.RWMutex // read-held by each
	imported bool         // from another process
	freed    atomic.Bool
}

type buffer struct {
	*allocation
	from, to int
}

func (g *gpu) Alloc(bytes int) (device.Buffer, error) {
	if err := cmp.Or(backend.CheckSize(bytes), g.open()); err != nil {
		return nil, err
	}
	var address C.handle
	if code := C.gl_cuMemAlloc_v2(g.context(), &address, C.size_t(bytes)); code != success {
		return nil, check(fmt.Sprintf("allocating %d bytes on GPU %s", bytes, g.info.PCI), code)
	}
	return &buffer{&allocation{owner: g, address: address, size: bytes}, 0, bytes}, nil
}

func (g *gpu) AllocHost(bytes int) (device.Buffer, error) {
	if err := cmp.Or(backend.CheckSize(bytes), g.open()); err != nil {
		return nil, err
	}
	const portable, mapped = 1, 2
	var pinned unsafe.Pointer
	if code := C.gl_cuMemHostAlloc(g.context(), &pinned, C.size_t(bytes), portable|mapped); code != success { //nolint:gocritic // in code that cgo generates
		return nil, check(fmt.Sprintf("pinning %d bytes of host memory", bytes), code)
	}
	return &buffer{&allocation{owner: g, address: C.handle(uintptr(pinned)), pinned: pinned}, 0, bytes}, nil
}

func (g *gpu) checkBuffer(b device.Buffer) error {
	own, ok := b.(*buffer)
	if !ok || own.owner != g {
		return backend.Foreign("buffer")
	}
	if own.freed.Load() {
		return backend.Closed("buffer")
	}
	return nil
}

func (b *buffer) Len() int            { return b.to - b.from }
func (b *buffer) Handle() uintptr     { return uintptr(b.address) + uintptr(b.from) }
func (b *buffer) Bits() (uint64, int) { return uint64(b.Handle()), 8 }

func (b *buffer) Bytes() []byte {
	if b.pinned == nil || b.freed.Load() || b.owner.context() == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(b.pinned), b.to)[b.from:]
}

func (b *buffer) Slice(from, to int) device.Buffer {
	backend.CheckSlice(from, to, b.Len())
	return &buffer{b.allocation, b.from + from, b.from + to}
}

func (a *allocation) Close() error {
	a.owner.gathered.flush() // the driver waits only for the kernels that it knows of
	switch {
	case a.freed.Swap(true):
		return nil
	case a.imported:
		return check("unmapping another process's GPU memory", C.gl_cuIpcCloseMemHandle(a.owner.context(), a.address))
	case a.pinned != nil:
		return check("freeing pinned memory", C.gl_cuMemFreeHost(a.owner.context(), a.pinned))
	}
	a.loans.Lock()
	defer a.loans.Unlock()
	return check("freeing GPU memory", C.gl_cuMemFree_v2(a.owner.context(), a.address))
}

func (s *stream) Copy(dst, src device.Buffer) error {
	if err := cmp.Or(s.usable(), s.checkBuffer(dst), s.checkBuffer(src)); err != nil {
		return err
	}
	if err := backend.CheckCopy(dst, src); err != nil || src.Len() == 0 {
		return err
	}
	return check("queueing a copy",
		C.gl_cuMemcpyAsync(s.owner.context(), C.handle(dst.Handle()), C.handle(src.Handle()), C.size_t(src.Len()), s.handle))
}
