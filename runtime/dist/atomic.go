package dist

import (
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"
)

// addAtomically adds each value to the element at its place. T is a Number.
func addAtomically[T any](block []T, places []int, values []T) {
	var element T
	switch kind := reflect.TypeFor[T]().Kind(); {
	case kind == reflect.Float64:
		addInRuns(viewAs[uint64](block), places, viewAs[float64](values), addFloat64s)
	case kind == reflect.Float32:
		addInRuns(viewAs[uint32](block), places, viewAs[float32](values), addFloat32s)
	case unsafe.Sizeof(element) == 8:
		addInRuns(viewAs[uint64](block), places, viewAs[uint64](values), addUint64s)
	case unsafe.Sizeof(element) == 4:
		addInRuns(viewAs[uint32](block), places, viewAs[uint32](values), addUint32s)
	case unsafe.Sizeof(element) == 2:
		addInRuns(viewAs[uint16](block), places, viewAs[uint16](values), addNarrow)
	default:
		addInRuns(viewAs[uint8](block), places, viewAs[uint8](values), addNarrow)
	}
}

// addInRuns reads some elements before it adds to them. The processor fetches
// many at once for reads, but may wait for each in turn for atomic additions.
func addInRuns[E, V any](block []E, places []int, values []V, add func(block []E, places []int, values []V)) {
	const run = 128
	for from := 0; from < len(places); from += run {
		to := min(from+run, len(places))
		for _, place := range places[from:to] {
			atomic.LoadUint32(wordAround(&block[place]))
		}
		add(block, places[from:to], values[from:to])
	}
}

// wordAround is within the element's page, and so within the block's own pages.
func wordAround[E any](element *E) *uint32 {
	return (*uint32)(unsafe.Add(unsafe.Pointer(element), -int(uintptr(unsafe.Pointer(element))%4)))
}

func addUint64s(block []uint64, places []int, values []uint64) {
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
