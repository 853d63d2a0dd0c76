package shm

import (
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Segment is memory that can be passed to co-locales.
type Segment struct {
	Bytes []byte
	fd    int // -1 once it need not be passed on

	unmapped sync.Once
}

// NewSegment returns zeroed memory, whose pages are placed when first touched.
func NewSegment(size int) (*Segment, error) {
	fd, err := unix.MemfdCreate("golaunch", unix.MFD_CLOEXEC)
	if err == nil {
		if err = unix.Ftruncate(fd, int64(size)); err != nil {
			_ = unix.Close(fd)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("making %d bytes of shared memory: %w; check ulimit -f and -n", size, err)
	}
	return mapSegment(fd, size)
}

// mapSegment takes over the descriptor.
func mapSegment(fd, size int) (*Segment, error) {
	bytes, err := mapAtFreshAddress(fd, size)
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w; check ulimit -v", size, err)
	}
	return &Segment{Bytes: bytes, fd: fd}, nil
}

// Claim allocates a range of pages near the caller. Lack of memory is then an
// error here, rather than a signal later.
func (s *Segment) Claim(offset, size int) error {
	s.claimHugePages(offset, size)
	// A signal undoes a call, and Go sends many, so each call is kept short.
	const step = 1 << 20
	for at, end := offset, offset+size; at < end; {
		switch err := unix.Fallocate(s.fd, 0, int64(at), int64(min(step, end-at))); err {
		case nil:
			at += step
		case unix.EINTR:
		default:
			return fmt.Errorf("allocating %d bytes of shared memory: %w", size, err)
		}
	}
	for at := offset; at < offset+size; at += os.Getpagesize() {
		s.Bytes[at] = 0
	}
	return nil
}

// claimHugePages makes the whole huge pages within a range, as far as the kernel
// has any. Random access to a large array mostly waits for its page tables otherwise.
func (s *Segment) claimHugePages(offset, size int) {
	for at := (offset + hugePage - 1) &^ (hugePage - 1); at+hugePage <= offset+size; at += hugePage {
		// The kernel collapses only a range that has a page.
		if unix.Fallocate(s.fd, 0, int64(at), 1) != nil || unix.Madvise(s.Bytes[at:at+hugePage], unix.MADV_COLLAPSE) != nil {
			return
		}
	}
}

// Seal closes the descriptor, after which the segment cannot be passed or claimed.
func (s *Segment) Seal() {
	if s.fd >= 0 {
		_ = unix.Close(s.fd)
		s.fd = -1
	}
}

// Detach gives up the memory and keeps its addresses, where writes then have no effect.
func (s *Segment) Detach() {
	const flags = unix.MAP_FIXED | unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_NORESERVE
	// If this fails, Close still gives the memory up.
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&s.Bytes[0]), uintptr(len(s.Bytes)), unix.PROT_READ|unix.PROT_WRITE, flags)
}

// Close unmaps the segment. A second call does nothing.
func (s *Segment) Close() {
	s.Seal()
	s.unmapped.Do(func() { _ = unix.MunmapPtr(unsafe.Pointer(&s.Bytes[0]), uintptr(len(s.Bytes))) })
}
