package agent

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// batchInterval is how often the agent looks at its locales while more are
// being spawned. Waking for each event would take the CPU from the spawners.
const batchInterval = 10 * time.Millisecond

// pollSet waits on many descriptors for the price of one goroutine and no
// thread: it is an epoll set that Go's own poller watches.
type pollSet struct {
	fd      int
	spawned <-chan struct{}
	file    atomic.Pointer[os.File]
	stopped atomic.Bool
}

// newPollSet returns a set that works in batches until spawned is closed.
func newPollSet(spawned <-chan struct{}) (*pollSet, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	return &pollSet{fd: fd, spawned: spawned}, err
}

// add watches a descriptor. Its events carry it as Fd, and the tag as Pad.
func (s *pollSet) add(fd, tag int) error {
	return unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd), Pad: int32(tag)})
}

// close removes a descriptor first, because a child between fork and exec
// holds a copy that would keep it in the set.
func (s *pollSet) close(fd int) {
	_ = unix.EpollCtl(s.fd, unix.EPOLL_CTL_DEL, fd, nil)
	_ = unix.Close(fd)
}

// ready returns the events that are pending now.
func (s *pollSet) ready(events []unix.EpollEvent) []unix.EpollEvent {
	n, _ := unix.EpollWait(s.fd, events, 0)
	return events[:max(n, 0)]
}

// each calls serve whenever descriptors may be ready, until stop. Serve
// reports whether it found any.
func (s *pollSet) each(serve func() bool) {
	for batching := true; batching; {
		select {
		case <-s.spawned:
			batching = false
		case <-time.After(batchInterval):
			for serve() && !s.stopped.Load() {
				continue
			}
		}
	}
	file := os.NewFile(uintptr(s.fd), "epoll")
	s.file.Store(file)
	poller, _ := file.SyscallConn()
	for !s.stopped.Load() && poller.Read(func(uintptr) bool { return serve() }) == nil {
		continue
	}
}

func (s *pollSet) stop() {
	s.stopped.Store(true)
	if file := s.file.Load(); file != nil {
		_ = file.SetReadDeadline(time.Unix(1, 0))
	}
}
