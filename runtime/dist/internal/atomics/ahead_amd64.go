package atomics

import "unsafe"

// prefetch starts to fetch the elements at some places of a block, and does not wait.
//
//go:noescape
func prefetch(block unsafe.Pointer, elementBytes uintptr, places []int)

// addAhead adds the first few values, and returns how many. With each, it starts to
// fetch a later element, which keeps memory busier than runs of each kind do.
//
//go:noescape
func addAhead(block []uint64, places []int, values []uint64) (done int)
