//go:build !linux

package litter

import "errors"

// New needs Linux, as agents do.
func New() (*List, error) { return nil, errors.ErrUnsupported }
