//go:build !cgo || !linux

package cuda

import (
	"fmt"

	"github.com/golaunch/golaunch/runtime/device"
)

var errUnsupported = fmt.Errorf("%w: CUDA needs a build for Linux with CGO_ENABLED=1", ErrNoGPU)

func devices() ([]device.Device, error) { return nil, errUnsupported }

func do(device.Stream, func() error) error { return errUnsupported }
