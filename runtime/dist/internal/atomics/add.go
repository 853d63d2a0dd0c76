// Package atomics adds to many elements of a block, each atomically.
package atomics

import (
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/codec"
)

// Add adds each value to the element at its place. T is an integer or floating-point
// type, and the block lies in whole pages.
func Add[T any](block []T, places []int, values []T) {
	var element T
	switch kind := reflect.TypeFor[T]().Kind(); {
	case kind == reflect.Float64:
		addInRuns(codec.View[uint64](block), places, codec.View[float64](values), addFloat64s)
	case kind == reflect.Float32:
		addInRuns(codec.View[uint32](block), places, codec.View[float32](values), addFloat32s)
	case unsafe.Sizeof(element) == 8:
		addUint64s(codec.View[uint64](block), places, codec.View[uint64](values))
	case unsafe.Sizeof(element) == 4:
		addInRuns(codec.View[uint32](block), places, codec.View[uint32](values), addUint32s)
	case unsafe.Sizeof(element) == 2:
		addInRuns(codec.View[uint16](block), places, codec.View[uint16](values), addNarrow)
	default:
		addInRuns(codec.View[uint8](block), places, codec.View[uint8](values), addNarrow)
	}
}

// addInRuns has the next run's elements fetched while it adds to this one's. A
// processor may otherwise wait for the memory of each atomic addition in turn.
func addInRuns[E, V any](block []E, places []int, values []V, add func(block []E, places []int, values []V)) {
	const run = 16
	for from := 0; from < len(places); from += run {
		to := min(from+run, len(places))
		prefetch(unsafe.Pointer(&block[0]), unsafe.Sizeof(block[0]), places[to:min(to+run, len(places))])
		add(block, places[from:to], values[from:to])
	}
}

// wordAround is within the element's page.
func wordAround[E any](element *E) *uint32 {
	return (*uint32)(unsafe.Add(unsafe.Pointer(element), -int(uintptr(unsafe.Pointer(element))%4)))
}

func addUint64s(block []uint64, places []int, values []uint64) {
	for values = values[:len(places)]; ; {
		done := addAhead(block, places, values)
		if places, values = places[done:], values[done:]; done == 0 {
			break
		}
	}
	for i, place := range places {
		atomic.AddUint64(&block[place], values[i])
	}
}

func addUint32s(block []uint32, places []int, values []uint32) {
	for i, place := range places {
		atomic.AddUint32(&block[place], values[i])
	}
}

func addFloat64s(block []uint64, places []int, values []float64) {
	for i, place := range places {
		for bits, isAdded := &block[place], false; !isAdded; {
			old := atomic.LoadUint64(bits)
			isAdded = atomic.CompareAndSwapUint64(bits, old, math.Float64bits(math.Float64frombits(old)+values[i]))
		}
	}
}

func addFloat32s(block []uint32, places []int, values []float32) {
	for i, place := range places {
		for bits, isAdded := &block[place], false; !isAdded; {
			old := atomic.LoadUint32(bits)
			isAdded = atomic.CompareAndSwapUint32(bits, old, math.Float32bits(math.Float32frombits(old)+values[i]))
		}
	}
}

// addNarrow swaps the whole word around an element, as Go has no narrower atomics.
func addNarrow[E uint8 | uint16](block []E, places []int, values []E) {
	for i, place := range places {
		word, offset := wordAround(&block[place]), uintptr(unsafe.Pointer(&block[place]))%4
		for isAdded := false; !isAdded; {
			old := atomic.LoadUint32(word)
			sum := old
			*(*E)(unsafe.Add(unsafe.Pointer(&sum), offset)) += values[i]
			isAdded = atomic.CompareAndSwapUint32(word, old, sum)
		}
	}
}
