package topology

import (
	"context"
	"errors"
)

// ProbeOptions adjusts Probe.
type ProbeOptions struct {
	Getenv   func(string) (string, bool)
	Describe bool
}

// Probe is being written.
func Probe(context.Context, ProbeOptions) (*Node, []string, error) {
	return nil, nil, errors.ErrUnsupported
}

// Load is being written.
func Load(string) (*Node, []string, error) { return nil, nil, errors.ErrUnsupported }

// AllowedCPUs is being written.
func AllowedCPUs() (CPUSet, error) { return CPUSet{}, errors.ErrUnsupported }

// Visible is being written.
func (n *Node) Visible(func(string) (string, bool)) *Node { return n }
