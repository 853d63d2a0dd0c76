//go:build !amd64

package comm

func relax() {}
