//go:build cgo && linux

package cuda

/*
#cgo LDFLAGS: -ldl
#include "driver.h"
*/
import "C"

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// Values of CUresult.
const (
	success     = 0
	stubLibrary = 34
	noDevice    = 100
	notFound    = 500
	notReady    = 600
)

var startDriver = sync.OnceValue(func() error {
	if reason := C.gl_load(); reason != nil {
		return fmt.Errorf("%w: the NVIDIA driver does not load: %s", ErrNoGPU, C.GoString(reason))
	}
	code := C.gl_cuInit(0)
	err := check("starting the NVIDIA driver", code)
	if code == noDevice || code == stubLibrary {
		err = fmt.Errorf("%w: %w", ErrNoGPU, err)
	}
	queuesAsked, _ = strconv.Atoi(strings.TrimSpace(os.Getenv(contract.EnvCUDAQueues)))
	return err
})

// queuesAsked is how many hardware queues the driver was asked for as it
// started, if that is positive.
var queuesAsked int

// check turns a CUresult into an error that says what was being done.
func check(doing string, code C.int) error {
	switch code {
	case success:
		return nil
	case C.GL_CLOSED:
		return fmt.Errorf("%s: %w", doing, backend.Closed("device"))
	case C.GL_MISSING:
		return fmt.Errorf("%s: the NVIDIA driver lacks a function: upgrade it to one for CUDA 11.4 or later", doing)
	}
	var name, meaning *C.char
	if C.gl_cuGetErrorName(code, &name) != success || C.gl_cuGetErrorString(code, &meaning) != success { //nolint:gocritic // in code that cgo generates
		return fmt.Errorf("%s: CUDA error %d", doing, int(code))
	}
	return fmt.Errorf("%s: %s (%s)", doing, C.GoString(meaning), C.GoString(name))
}

// finished reads the result of a stream's or an event's query.
func finished(code C.int) (bool, error) {
	if code == notReady {
		return false, nil
	}
	return true, check("running work on the GPU", code)
}

// chars lends C a byte slice for the length of one call.
func chars(bytes []byte) *C.char { return (*C.char)(unsafe.Pointer(&bytes[0])) }

func terminated(text string) *C.char { return chars([]byte(text + "\x00")) }
