//go:build !linux

package shm

import (
	"errors"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

var errNotLinux = errors.New("shared memory between locales needs Linux")

// Network is never made on this system.
type Network struct{ fabric.Network }

// Segment is never made on this system.
type Segment struct{ Bytes []byte }

// Listen fails.
func Listen() (*Network, error) { return nil, errNotLinux }

// NewSegment fails.
func NewSegment(int) (*Segment, error) { return nil, errNotLinux }

// Scope is empty.
func Scope() string { return "" }

// Pass fails.
func (*Network) Pass(int, uint64, *Segment) error { return errNotLinux }

// Take fails.
func (*Network) Take(int, uint64, int) (*Segment, error) { return nil, errNotLinux }

// Claim fails.
func (*Segment) Claim(int, int) error { return errNotLinux }

// Seal does nothing.
func (*Segment) Seal() {}

// Detach does nothing.
func (*Segment) Detach() {}

// Close does nothing.
func (*Segment) Close() {}
