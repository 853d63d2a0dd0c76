//go:build !linux

package agent

import "errors"

// Main runs an agent, which needs Linux.
func Main([]string) error { return errors.New("golaunch starts locales only on Linux") }
