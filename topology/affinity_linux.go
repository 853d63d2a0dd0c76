package topology

import (
	"fmt"
	"math/bits"
	"os"
	"syscall"
	"unsafe"
)

// AllowedCPUs returns the online CPUs within this process's affinity.
func AllowedCPUs() (CPUSet, error) {
	var mask [MaxCPUs / bits.UintSize]uint
	// The main thread's, since another may be pinned while it starts a locale.
	size, _, errno := syscall.RawSyscall(syscall.SYS_SCHED_GETAFFINITY,
		uintptr(os.Getpid()), unsafe.Sizeof(mask), uintptr(unsafe.Pointer(&mask)))
	if errno != 0 {
		return CPUSet{}, fmt.Errorf("cannot read this process's CPU affinity: %w", errno)
	}
	var cpus []int
	for i, word := range mask[:size/unsafe.Sizeof(mask[0])] {
		for ; word != 0; word &= word - 1 {
			cpus = append(cpus, i*bits.UintSize+bits.TrailingZeros(word))
		}
	}
	return NewCPUSet(cpus...), nil
}
