//go:build !linux

package topology

import "errors"

// AllowedCPUs returns the online CPUs within this process's affinity.
func AllowedCPUs() (CPUSet, error) {
	return CPUSet{}, errors.New("probing and binding need Linux; here, use --dry-run with --topology")
}
