//go:build !linux

package match

import (
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// alarm is not needed where there is no network with a descriptor.
type alarm struct{}

func newAlarm([]fabric.Network, func()) (*alarm, error) { return &alarm{}, nil }

func (*alarm) set()   {}
func (*alarm) close() {}

func yieldCPU() {}
