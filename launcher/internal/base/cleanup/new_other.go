//go:build !linux

package cleanup

import "errors"

// New needs Linux, as agents do.
func New() (*List, error) { return nil, errors.ErrUnsupported }
