package proc

import (
	"fmt"
	"math/bits"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/topology"
)

// mask is the kernel's bitmap of CPUs or NUMA nodes. unix.CPUSet stops at 1,024.
type mask [topology.MaxCPUs / bits.UintSize]uint

func maskOf(members []int) *mask {
	var m mask
	for _, n := range members {
		m[n/bits.UintSize] |= 1 << (n % bits.UintSize)
	}
	return &m
}

func (m *mask) set() topology.CPUSet {
	var members []int
	for i, word := range m {
		for ; word != 0; word &= word - 1 {
			members = append(members, i*bits.UintSize+bits.TrailingZeros(word))
		}
	}
	return topology.NewCPUSet(members...)
}

// Bind pins the calling thread, which must be locked, to CPUs and to the memory
// of any NUMA nodes, or the nearest that have some. What it forks or execs inherits both.
func Bind(cpus topology.CPUSet, nodes []int) error {
	m := maskOf(cpus.List())
	if _, _, errno := unix.RawSyscall(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(*m), uintptr(unsafe.Pointer(m))); errno != 0 {
		return fmt.Errorf("cannot bind to CPUs %s: %w", cpus, errno)
	}
	if len(nodes) == 0 {
		return nil
	}
	m = maskOf(topology.NearestMemory(nodes))
	if _, _, errno := unix.RawSyscall(unix.SYS_SET_MEMPOLICY, unix.MPOL_BIND, uintptr(unsafe.Pointer(m)), 8*unsafe.Sizeof(*m)); errno != 0 {
		return fmt.Errorf("cannot bind memory to NUMA nodes %v: %w; run without --mem-bind", nodes, errno)
	}
	return nil
}

// CPUs reads a process's affinity, or for pid 0 the calling thread's.
func CPUs(pid int) (topology.CPUSet, error) {
	var m mask
	if _, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, uintptr(pid), unsafe.Sizeof(m), uintptr(unsafe.Pointer(&m))); errno != 0 {
		return topology.CPUSet{}, errno
	}
	return m.set(), nil
}

// MemoryPolicy describes the calling thread's policy.
func MemoryPolicy() string {
	var mode int32
	var m mask
	_, _, errno := unix.RawSyscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&mode)), uintptr(unsafe.Pointer(&m)), 8*unsafe.Sizeof(m), 0, 0, 0)
	switch {
	case errno != 0:
		return "unknown"
	case mode == unix.MPOL_DEFAULT:
		return "first-touch"
	case mode == unix.MPOL_BIND:
		return "bind:" + m.set().String()
	}
	return "inherited:" + m.set().String()
}
