// Package cuda drives NVIDIA GPUs through the driver API.
//
// It loads libcuda.so.1, and NVRTC for kernels given as source, at run time, so
// building needs cgo but no toolkit. Each device uses the GPU's primary
// context, the one that cuBLAS and other libraries use, and opens it on first
// use. Any goroutine may call it, on any thread.
//
// A kernel that faults ruins the context: all later work on that GPU fails
// until the process ends.
package cuda

import (
	"errors"

	"github.com/golaunch/golaunch/runtime/device"
)

// ErrNoGPU means that there is nothing to open: no driver, no visible GPU, or a
// build without cgo. A GPU that is there but broken gives another error.
var ErrNoGPU = errors.New("no GPU")

// Devices starts the driver and returns the visible GPUs in its order.
func Devices() ([]device.Device, error) { return devices() }

// Do calls a C library such as cuBLAS. It runs call at once, locked to a thread
// on which the stream's context is current. Give the library the Handle of the
// stream and of the buffers.
func Do(stream device.Stream, call func() error) error { return do(stream, call) }
