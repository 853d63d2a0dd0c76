//go:build cgo && linux

// Package cpeer is CUDA called from plain C, for tests and benchmarks to stand
// beside. Call it within cuda.Do.
package cpeer

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

typedef uintptr_t handle;
#define DRIVER(name, params) ((int (*) params)dlsym(RTLD_DEFAULT, #name))
#define BLAS(name, params) ((int (*) params)dlsym(library, #name))

static int launch(handle stream, handle kernel, int count, uint64_t *words) {
	int (*launch_kernel)(handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, handle, void **, void **) =
		dlsym(RTLD_DEFAULT, "cuLaunchKernel");
	void *args[] = {words, words + 1, words + 2};
	int code = 0;
	for (int i = 0; i < count && !code; i++) code = launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, args, 0);
	return code;
}

static int wait_for(handle stream) { return DRIVER(cuStreamSynchronize, (handle))(stream); }

static int record(handle stream, handle kernel, int count, uint64_t *words, handle *exec) {
	handle graph;
	return DRIVER(cuStreamBeginCapture_v2, (handle, int))(stream, 2) ?: launch(stream, kernel, count, words)
		?: DRIVER(cuStreamEndCapture, (handle, handle *))(stream, &graph)
		?: DRIVER(cuGraphInstantiateWithFlags, (handle *, handle, unsigned long long))(exec, graph, 0);
}

static int replay(handle exec, handle stream) { return DRIVER(cuGraphLaunch, (handle, handle))(exec, stream) ?: wait_for(stream); }

static int attribute(int which) {
	int value = 0;
	DRIVER(cuDeviceGetAttribute, (int *, int, int))(&value, which, 0);
	return value;
}

static int drop_context(void) { return DRIVER(cuCtxSetCurrent, (handle))(0); }
static int new_context(handle *context) { return DRIVER(cuCtxCreate_v2, (handle *, unsigned, int))(context, 0, 0); }
static int destroy_context(handle context) { return DRIVER(cuCtxDestroy_v2, (handle))(context); }

static int blas_open(void *library, handle *blas) { return BLAS(cublasCreate_v2, (handle *))(blas); }

static int axpy(void *library, handle blas, handle stream, int n, double a, handle x, handle y) {
	return BLAS(cublasSetStream_v2, (handle, handle))(blas, stream)
		?: BLAS(cublasDaxpy_v2, (handle, int, double *, handle, int, handle, int))(blas, n, &a, x, 1, y, 1);
}
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/toolkit"
)

func check(code C.int) error {
	if code != 0 {
		return fmt.Errorf("the C peer got error %d", int(code))
	}
	return nil
}

func arguments(words []uint64) *C.uint64_t {
	var all [3]uint64
	copy(all[:], words)
	return (*C.uint64_t)(&all[0])
}

// Launch runs a kernel of up to three 8-byte arguments count times and waits.
func Launch(s device.Stream, k device.Kernel, count int, words ...uint64) error {
	if err := check(C.launch(C.handle(s.Handle()), C.handle(k.Handle()), C.int(count), arguments(words))); err != nil {
		return err
	}
	return check(C.wait_for(C.handle(s.Handle())))
}

// Graph is a captured chain of launches.
type Graph struct{ exec C.handle }

// Record captures what Launch would run.
func (g *Graph) Record(s device.Stream, k device.Kernel, count int, words ...uint64) error {
	return check(C.record(C.handle(s.Handle()), C.handle(k.Handle()), C.int(count), arguments(words), &g.exec))
}

// Replay runs the graph and waits.
func (g *Graph) Replay(s device.Stream) error { return check(C.replay(g.exec, C.handle(s.Handle()))) }

// Multiprocessors returns the first GPU's count, and the most shared memory
// that a block may take of one.
func Multiprocessors() (count, sharedBytes int) {
	const multiprocessorCount, maxSharedPerBlockOptIn = 16, 97
	return int(C.attribute(multiprocessorCount)), int(C.attribute(maxSharedPerBlockOptIn))
}

// DropContext leaves the thread with no context, as another library might.
func DropContext() error { return check(C.drop_context()) }

// NewContext gives the thread a context of its own on the first GPU.
func NewContext() (destroy func() error, err error) {
	var context C.handle
	err = check(C.new_context(&context))
	return func() error { return check(C.destroy_context(context)) }, err
}

// BLAS is a cuBLAS handle.
type BLAS struct {
	library unsafe.Pointer
	handle  C.handle
}

// Open loads cuBLAS for the current context.
func (b *BLAS) Open() (err error) {
	if b.library, err = toolkit.Open("libcublas.so", "libcublas.so.13", "libcublas.so.12"); err != nil {
		return err
	}
	return check(C.blas_open(b.library, &b.handle))
}

// Axpy queues y += a*x on float64s.
func (b *BLAS) Axpy(s device.Stream, a float64, x, y device.Buffer) error {
	return check(C.axpy(b.library, b.handle, C.handle(s.Handle()), C.int(x.Len()/8), C.double(a), C.handle(x.Handle()), C.handle(y.Handle())))
}
