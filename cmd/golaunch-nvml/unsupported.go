//go:build !linux || !cgo

package main

import "errors"

func discover() (inventory, error) {
	return inventory{}, errors.New("this build cannot load NVML; build it on Linux with CGO_ENABLED=1")
}
