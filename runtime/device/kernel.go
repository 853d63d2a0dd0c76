package device

import (
	"fmt"
	"unsafe"
)

// Source is one kernel in the forms that its devices need. A kernel with a Go
// form and one of the other two runs everywhere.
type Source struct {
	// Name is the kernel's symbol.
	Name string
	// CUDA is CUDA C++ that declares the kernel extern "C". It needs NVRTC.
	CUDA string
	// Image is PTX, a cubin or a fatbin. It takes precedence over CUDA.
	Image []byte
	// Go is the CPU's form. It does the work of one whole block, and is called
	// concurrently for each block of the grid. A panic fails the stream.
	Go func(block Dim, args []Arg)
}

// Kernel is a Source that a device has loaded.
type Kernel interface {
	Name() string
	// Handle is the CUfunction, or 0 on the CPU.
	Handle() uintptr
}

// Dim is a size or an index in three dimensions. In a size, 0 means 1.
type Dim struct{ X, Y, Z int }

// Shape is the size of a launch. The zero Shape is one block of one thread.
type Shape struct {
	// Grid counts blocks.
	Grid Dim
	// Block counts the threads of one block. The CPU does not use it.
	Block Dim
	// SharedBytes is each block's dynamic shared memory on a GPU.
	SharedBytes int
}

// Arg is a kernel's argument: a [Buffer], passed as a pointer, or a [Value].
type Arg interface {
	// Bits returns what a GPU receives, and how many of its bytes count.
	Bits() (bits uint64, size int)
}

// Number is what buffers hold and kernels take by value. It leaves out int,
// which is wider than C's.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

type value[T Number] struct{ number T }

func (v value[T]) Bits() (bits uint64, size int) {
	*(*T)(unsafe.Pointer(&bits)) = v.number
	return bits, int(unsafe.Sizeof(v.number))
}

// Value makes a number an argument.
func Value[T Number](number T) Arg { return value[T]{number} }

// ValueOf gives a Go kernel the number back. It panics on any other type.
func ValueOf[T Number](arg Arg) T {
	v, ok := arg.(value[T])
	if !ok {
		panic(fmt.Sprintf("device.ValueOf[%T]: the argument is a %T", v.number, arg))
	}
	return v.number
}
