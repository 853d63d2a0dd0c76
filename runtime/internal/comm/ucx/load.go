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
	"maps"
	"path/filepath"
	"runtime"
	"runtime/cgo"
	"sync"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// load returns the folder of UCX's library.
var load = sync.OnceValues(func() (folder string, err error) {
	runtime.LockOSThread() // the loader's message belongs to the thread
	defer runtime.UnlockOSThread()
	err = withSettings(loadDefaults, readChoices(""), func() error {
		if problem := C.gl_ucx_load(); problem != nil {
			return fmt.Errorf("UCX does not load (%s); install UCX 1.10 or later (Debian's libucx0) on every node, or add it to LD_LIBRARY_PATH", C.GoString(problem))
		}
		folder = filepath.Dir(C.GoString(C.gl_ucx_path()))
		return nil
	})
	return folder, err
})

// Open starts UCX on a NIC if that works, unless the user or the site has chosen
// UCX's devices.
func Open(nic string) (fabric.Network, error) {
	folder, err := load()
	if err != nil {
		return nil, err
	}
	made := readChoices(folder)
	if devices := devicesOf("/sys", nic, hasAddress); devices != "" && !made[devicesSetting] {
		confined := maps.Clone(openDefaults)
		confined[devicesSetting] = devices
		if n, err := open(confined, made); err == nil {
			return n, nil
		}
	}
	n, err := open(openDefaults, made)
	if err != nil {
		return nil, err
	}
	return n, nil
}

const devicesSetting = "UCX_NET_DEVICES"

func open(defaults map[string]string, made choices) (*network, error) {
	n := &network{links: map[int]*link{}, ucx: new(C.gl_ucx)}
	n.handle = cgo.NewHandle(n)
	err := withSettings(defaults, made, func() error {
		if status := C.gl_ucx_open(n.ucx, C.uintptr_t(n.handle)); status != 0 {
			return fmt.Errorf("UCX does not start: %w; choose with UCX_NET_DEVICES and UCX_TLS from what ucx_info -d lists", statusError(status))
		}
		return nil
	})
	if err != nil {
		n.Close()
		return nil, err
	}
	n.isPolled = mustBePolled(n.describe())
	return n, nil
}

// describe returns what UCX says of its context.
func (n *network) describe() string {
	text := C.gl_ucx_describe(n.ucx)
	defer C.free(unsafe.Pointer(text))
	return C.GoString(text)
}

func statusError(status C.int) error { return errors.New(C.GoString(C.gl_ucx_status_text(status))) }
