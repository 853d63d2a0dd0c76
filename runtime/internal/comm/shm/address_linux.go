package shm

import (
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel gives a new mapping the addresses of the one that was just removed, so
// a slice that a program has kept of a closed array would lead into its next array.
// Segments therefore take addresses in turn from a window far below the kernel's
// own choices. On x86-64 it is usually 30 TiB wide, and starts over after that.
var window struct {
	sync.Mutex
	start, end, next uintptr
}

const hugePage = 2 << 20

// nextAddress returns 0, which leaves the choice to the kernel, if there is no room.
func nextAddress(size uintptr, skipAhead bool) uintptr {
	window.Lock()
	defer window.Unlock()
	if window.end == 0 {
		usual := usualAddress()
		window.start, window.end = (usual-usual/4)&^(hugePage-1), usual-usual/64
		window.next = window.start
	}
	if skipAhead {
		window.next += (window.end - window.start) / 64 &^ (hugePage - 1)
	}
	if window.next+size > window.end {
		window.next = window.start
	}
	if window.next+size > window.end {
		return 0
	}
	address := window.next
	window.next += (size + hugePage - 1) &^ (hugePage - 1)
	return address
}

func usualAddress() uintptr {
	probe, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return 0
	}
	defer unix.Munmap(probe) //nolint:errcheck // it was just mapped
	return uintptr(unsafe.Pointer(&probe[0]))
}

// mapAtFreshAddress maps a file for sharing.
func mapAtFreshAddress(fd, size int) ([]byte, error) {
	const tries = 8
	for try := 1; ; try++ {
		wish := nextAddress(uintptr(size), try > 1)
		got, err := unix.MmapPtr(fd, 0, unsafe.Add(nil, wish), uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return nil, err
		}
		if uintptr(got) == wish || try == tries {
			return unsafe.Slice((*byte)(got), size), nil
		}
		_ = unix.MunmapPtr(got, uintptr(size)) // something else is there
	}
}
