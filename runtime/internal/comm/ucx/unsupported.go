//go:build !cgo || !linux

package ucx

import (
	"errors"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Open fails.
func Open(string) (fabric.Network, error) {
	return nil, errors.New("this program cannot load UCX; build it for Linux with CGO_ENABLED=1, and install UCX (Debian's libucx0) on every node")
}
