//go:build !linux

package comm

import (
	"errors"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// alarm is not needed where there is no network.
type alarm struct{}

func newAlarm([]fabric.Network, func()) (*alarm, error) { return nil, errors.ErrUnsupported }

func (*alarm) set()   {}
func (*alarm) close() {}

func yieldCPU() {}
