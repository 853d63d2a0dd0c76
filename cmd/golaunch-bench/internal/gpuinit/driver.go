//go:build cgo && linux

package gpuinit

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

enum { MISSING = -1 };

// The function that was called last, for error messages.
static const char *called;
static const char *last_called(void) { return called; }

// The global scope, unlike the library's handle, puts LD_PRELOAD first.
#define CALL(name, params, ...) do { \
	int (*function) params = dlsym(RTLD_DEFAULT, called = #name); \
	int code = function ? function(__VA_ARGS__) : MISSING; \
	if (code) return code; \
} while (0)

static const char *load(void) {
	if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL)) return dlerror();
	return dlsym(RTLD_DEFAULT, "cuInit") ? NULL : "libcuda.so.1 has no cuInit";
}

static int start(void) {
	CALL(cuInit, (unsigned), 0);
	return 0;
}

static int device;

static int open_context(void) {
	void *context, *stream;
	CALL(cuDeviceGet, (int *, int), &device, 0);
	CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
	CALL(cuCtxSetCurrent, (void *), context);
	CALL(cuStreamCreate, (void **, unsigned), &stream, 1);
	return 0;
}

// Free memory can be read only within a context, so a second one shows the cost.
static int weigh_context(size_t *with_one, size_t *with_two) {
	void *second;
	size_t total;
	CALL(cuMemGetInfo_v2, (size_t *, size_t *), with_one, &total);
	CALL(cuCtxCreate_v2, (void **, unsigned, int), &second, 0, device);
	CALL(cuMemGetInfo_v2, (size_t *, size_t *), with_two, &total);
	return 0;
}

static const char *error_name(int code) {
	int (*get)(int, const char **) = dlsym(RTLD_DEFAULT, "cuGetErrorName");
	const char *name = NULL;
	return get && !get(code, &name) ? name : "";
}
*/
import "C"

import (
	"fmt"
	"strings"
)

func loadDriver() error {
	if reason := C.load(); reason != nil {
		return fmt.Errorf("no NVIDIA driver: %s; install it, or add its folder to LD_LIBRARY_PATH", C.GoString(reason))
	}
	return nil
}

// enter takes the driver as far as the stage.
func enter(s stage, r *result) error {
	if s == probeDriver {
		return nil
	}
	if err := check(C.start()); err != nil || s == stageInit {
		return err
	}
	if err := check(C.open_context()); err != nil || s == stageContext {
		return err
	}
	var withOne, withTwo C.size_t
	err := check(C.weigh_context(&withOne, &withTwo))
	// Another process may free memory between the readings, or a sharing layer
	// hide the cost. Then assume a large GPU's.
	r.ContextBytes = 512 << 20
	if withOne > withTwo {
		r.ContextBytes = uint64(withOne - withTwo)
	}
	r.FreeBytes = uint64(withOne) + r.ContextBytes
	return err
}

func check(code C.int) error {
	function := C.GoString(C.last_called())
	switch code {
	case 0:
		return nil
	case C.MISSING:
		return fmt.Errorf("libcuda.so.1 has no %s: upgrade the driver, or use --stage init", function)
	}
	return fmt.Errorf("%s returned %s", function, strings.TrimSpace(fmt.Sprintf("error %d %s", int(code), C.GoString(C.error_name(code)))))
}
