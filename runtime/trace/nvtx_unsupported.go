//go:build !cgo || !linux

package trace

func openNVTX() bool                  { return false }
func startNVTX(string, uint32) uint64 { return 0 }
func endNVTX(uint64)                  {}
