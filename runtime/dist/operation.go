package dist

import (
	"fmt"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/dist/internal/atomics"
	"github.com/golaunch/golaunch/runtime/dist/internal/strided"
	"github.com/golaunch/golaunch/runtime/internal/codec"
)

// operation is something that is done to one block. It takes some numbers, which
// say where in the block, and some values, which it may replace with its results.
type operation int

const (
	get            operation = iota // the number is where the values start
	put                             // likewise
	add                             // the value is the delta, and then the old value
	compareAndSwap                  // the values are old and new, and then the first is 1 if it swapped
	gather                          // the numbers are the places of the values
	scatter                         // likewise
	scatterAdd                      // likewise
	getRegion                       // the numbers are the region's start, its lengths and the block's strides
	putRegion                       // likewise
	operationCount
)

var operations = [operationCount]struct {
	name                     string
	takesValues, givesValues bool
}{
	get:            {"Get", false, true},
	put:            {"Put", true, false},
	add:            {"Add", true, true},
	compareAndSwap: {"CompareAndSwap", true, true},
	gather:         {"Gather", false, true},
	scatter:        {"Scatter", true, false},
	scatterAdd:     {"ScatterAdd", true, false},
	getRegion:      {"Box.Get", false, true},
	putRegion:      {"Box.Put", true, false},
}

// perform is the same whether the caller has mapped the block, or asks its owner.
func perform[T any](o operation, block []T, numbers []int, values []T) {
	switch o {
	case get:
		copy(values, block[numbers[0]:])
	case put:
		copy(block[numbers[0]:], values)
	case add:
		value := &codec.View[int64](values)[0]
		*value = atomic.AddInt64(&codec.View[int64](block)[numbers[0]], *value) - *value
	case compareAndSwap:
		operands := codec.View[int64](values)
		swapped := atomic.CompareAndSwapInt64(&codec.View[int64](block)[numbers[0]], operands[0], operands[1])
		if operands[0] = 0; swapped {
			operands[0] = 1
		}
	case gather:
		for i, place := range numbers {
			values[i] = block[place]
		}
	case scatter:
		for i, place := range numbers {
			block[place] = values[i]
		}
	case scatterAdd:
		atomics.Add(block, numbers, values)
	case getRegion, putRegion:
		rank := len(numbers) / 2
		lengths, inBlock := numbers[1:][:rank], strided.Place{Start: numbers[0], Strides: numbers[1+rank:]}
		packed, _ := strided.Packed(lengths)
		copyRegion(o, lengths, block, inBlock, values, strided.Place{Strides: packed})
	}
}

func copyRegion[T any](o operation, lengths []int, block []T, inBlock strided.Place, values []T, inValues strided.Place) {
	if o == getRegion {
		strided.Copy(strided.NewMove(lengths, inValues, inBlock), values, block)
	} else {
		strided.Copy(strided.NewMove(lengths, inBlock, inValues), block, values)
	}
}

func (s *store[T]) failure(o operation, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s on locale %d: %w", operations[o].name, s.session.ID, err)
}
