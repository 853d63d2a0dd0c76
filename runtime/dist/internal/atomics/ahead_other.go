//go:build !amd64

package atomics

import "unsafe"

func prefetch(unsafe.Pointer, uintptr, []int) {}

func addAhead([]uint64, []int, []uint64) (done int) { return 0 }
