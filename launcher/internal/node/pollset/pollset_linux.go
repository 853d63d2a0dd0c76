package pollset

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// BatchInterval is how often an agent looks at its locales while more are
// being spawned. Waking for each event would take the CPU from the spawners.
const BatchInterval = 10 * time.Millisecond

// Set is a group of descriptors that are watched for input.
type Set struct {
	fd      int
	spawned <-chan struct{}
}

// New returns a set that works in batches until spawned is closed.
func New(spawned <-chan struct{}) (*Set, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	return &Set{fd: fd, spawned: spawned}, err
}

// Add watches a descriptor. Its events carry it as Fd, and the tag as Pad.
func (s *Set) Add(fd, tag int) error {
	return unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd), Pad: int32(tag)})
}

// Drop closes a descriptor. It removes it first, because a child between fork
// and exec holds a copy that would keep it in the set.
func (s *Set) Drop(fd int) {
	_ = unix.EpollCtl(s.fd, unix.EPOLL_CTL_DEL, fd, nil)
	_ = unix.Close(fd)
}

// Ready returns the events that are pending now.
func (s *Set) Ready(events []unix.EpollEvent) []unix.EpollEvent {
	n, _ := unix.EpollWait(s.fd, events, 0)
	return events[:max(n, 0)]
}

// Serve calls serve whenever descriptors may be ready, and never returns. serve
// reports whether it found any.
func (s *Set) Serve(serve func() bool) {
	for batching := true; batching; {
		select {
		case <-s.spawned:
			batching = false
		case <-time.After(BatchInterval):
			for serve() {
				continue
			}
		}
	}
	poller, _ := os.NewFile(uintptr(s.fd), "epoll").SyscallConn()
	for poller.Read(func(uintptr) bool { return serve() }) == nil {
		continue
	}
}

// Close frees a set that has never been served.
func (s *Set) Close() { _ = unix.Close(s.fd) }
