//go:build !linux

package cleanup

func isAbandoned(string) bool { return false }
