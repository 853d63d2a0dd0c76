//go:build !cgo || !linux

package gpuinit

import "errors"

var errUnsupported = errors.New("this build cannot load the NVIDIA driver: build golaunch-bench for Linux with CGO_ENABLED=1")

func loadDriver() error          { return errUnsupported }
func enter(stage, *result) error { return errUnsupported }
