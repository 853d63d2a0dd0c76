//go:build cgo && linux

package cuda

/*
#include <dlfcn.h>
#include <stdlib.h>

// fetch copies one of a program's results into memory that the caller frees.
static char *fetch(void *library, void *program, const char *size_name, const char *get_name, size_t *size) {
	int (*get_size)(void *, size_t *) = dlsym(library, size_name);
	int (*get)(void *, char *) = dlsym(library, get_name);
	if (!get_size || !get || get_size(program, size)) return NULL;
	char *bytes = calloc(*size + 1, 1);
	if (bytes) get(program, bytes);
	return bytes;
}

// nvrtc_compile sets result to the cubin and returns 0, or sets it to the log.
static int nvrtc_compile(void *library, const char *name, const char *source, const char *option, char **result, size_t *size) {
	int (*create)(void **, const char *, const char *, int, void *, void *) = dlsym(library, "nvrtcCreateProgram");
	int (*build)(void *, int, const char **) = dlsym(library, "nvrtcCompileProgram");
	int (*destroy)(void **) = dlsym(library, "nvrtcDestroyProgram");
	void *program;
	if (!create || !build || !destroy || create(&program, source, name, 0, NULL, NULL)) return -1;
	int code = build(program, 1, &option);
	*result = code ? fetch(library, program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog", size)
	               : fetch(library, program, "nvrtcGetCUBINSize", "nvrtcGetCUBIN", size);
	destroy(&program);
	return *result ? code : -1;
}
*/
import "C"

import (
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/toolkit"
)

var openNVRTC = sync.OnceValues(func() (unsafe.Pointer, error) {
	return toolkit.Open("libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2")
})

// compile returns a cubin, which unlike PTX loads on a driver that is older
// than the toolkit.
func compile(name, source string, capability int) (string, error) {
	library, err := openNVRTC()
	if err != nil {
		return "", fmt.Errorf("CUDA source needs NVRTC, but %w, or give PTX as the Image", err)
	}
	var (
		result *C.char
		size   C.size_t
	)
	architecture := fmt.Sprintf("--gpu-architecture=sm_%d", capability)
	code := C.nvrtc_compile(library, terminated(name+".cu"), terminated(source), terminated(architecture), &result, &size) //nolint:gocritic // in code that cgo generates
	defer C.free(unsafe.Pointer(result))
	if code != 0 {
		return "", fmt.Errorf("NVRTC failed with code %d: %s", int(code), strings.TrimSpace(C.GoString(result)))
	}
	return C.GoStringN(result, C.int(size)), nil
}
