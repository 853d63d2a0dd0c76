//go:build cgo && linux

package ucx

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "library.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/cgo"
	"strings"
	"sync"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// UCX reads some settings from the environment only.
var (
	// forced keeps its handlers off the signals on which Go's panics rely.
	forced = map[string]string{"UCX_HANDLE_ERRORS": "none", "UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0"}

	defaults = map[string]string{
		// Its hooks rewrite libc's mmap while other threads run.
		"UCX_MEM_EVENTS": "no",

		"UCX_TCP_RX_SEG_SIZE": "512k", // for maxLoan
		"UCX_TCP_CONN_NB":     "y",    // or a silent node would hold up every call
		"UCX_LOG_FILE":        "stderr",
		// Shared memory is ours to do, and the GPU transports would start the driver.
		"UCX_MODULES":              "^cuda,rocm",
		"UCX_WARN_UNUSED_ENV_VARS": "no",
	}
)

// withSettings sets the variables only while start runs, so children get none.
func withSettings(start func() error) error {
	for _, settings := range []map[string]string{forced, defaults} {
		for name, value := range settings {
			previous, wasSet := os.LookupEnv(name)
			if _, isForced := forced[name]; !wasSet {
				defer os.Unsetenv(name)
			} else if isForced {
				defer os.Setenv(name, previous)
			} else {
				continue
			}
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	return start()
}

var load = sync.OnceValue(func() error {
	runtime.LockOSThread() // the loader's message belongs to the thread
	defer runtime.UnlockOSThread()
	if problem := C.gl_ucx_load(); problem != nil {
		return fmt.Errorf("UCX does not load (%s); install UCX 1.10 or later (Debian's libucx0) on every node, or add it to LD_LIBRARY_PATH", C.GoString(problem))
	}
	return nil
})

// Open starts UCX on a NIC, unless that is empty or UCX_NET_DEVICES is set.
func Open(nic string) (fabric.Network, error) {
	n := &network{links: map[int]*link{}}
	transports, devices := "^sm", devicesOf(nic)
	if os.Getenv("UCX_TLS") != "" {
		transports = ""
	}
	if os.Getenv("UCX_NET_DEVICES") != "" {
		devices = ""
	}
	err := withSettings(func() error {
		if err := load(); err != nil {
			return err
		}
		cTransports, cDevices := C.CString(transports), C.CString(devices)
		defer C.free(unsafe.Pointer(cTransports))
		defer C.free(unsafe.Pointer(cDevices))
		n.handle, n.ucx = cgo.NewHandle(n), new(C.gl_ucx)
		if status := C.gl_ucx_open(n.ucx, C.uintptr_t(n.handle), cTransports, cDevices); status != 0 {
			n.Close()
			return fmt.Errorf("UCX does not start on NIC %q: %w; choose with UCX_NET_DEVICES and UCX_TLS from what ucx_info -d lists", nic, statusError(status))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return n, nil
}

// devicesOf returns UCX's names for a NIC. One that is known only by its PCI
// address has none, and UCX then chooses.
func devicesOf(nic string) string {
	if nic == "" {
		return ""
	}
	var names []string
	ports, _ := os.ReadDir(filepath.Join("/sys/class/infiniband", nic, "ports"))
	for _, port := range ports {
		names = append(names, nic+":"+port.Name())
	}
	if _, err := os.Stat(filepath.Join("/sys/class/net", nic)); err == nil {
		names = append(names, nic)
	}
	return strings.Join(names, ",")
}

func statusError(status C.int) error { return errors.New(C.GoString(C.gl_ucx_status_text(status))) }
