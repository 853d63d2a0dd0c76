//go:build cgo && linux

package cuda

// #include "driver.h"
import "C"

import (
	"unsafe"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// Export implements backend.Exporter.
func (g *gpu) Export(b device.Buffer) (backend.MemoryHandle, error) {
	var exported C.ipc_handle
	err := check("exporting GPU memory", C.gl_cuIpcGetMemHandle(g.context(), &exported, C.handle(b.Handle())))
	return *(*backend.MemoryHandle)(unsafe.Pointer(&exported)), err
}

// Import implements backend.Exporter.
func (g *gpu) Import(handle backend.MemoryHandle, bytes int) (device.Buffer, error) {
	const enablePeerAccess = 1
	var address C.handle
	if code := C.gl_cuIpcOpenMemHandle_v2(g.context(), &address, *(*C.ipc_handle)(unsafe.Pointer(&handle)), enablePeerAccess); code != success {
		return nil, check("mapping another process's GPU memory", code)
	}
	return &buffer{&allocation{owner: g, address: address, imported: true}, 0, bytes}, nil
}

type loan struct{ *buffer }

// Lend implements backend.Exporter.
func (g *gpu) Lend(b device.Buffer) (device.Buffer, int) {
	own := b.(*buffer)
	own.loans.RLock()
	return loan{&buffer{own.allocation, 0, own.size}}, own.from
}

func (l loan) Close() error {
	l.loans.RUnlock()
	return nil
}
