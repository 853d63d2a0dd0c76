package agent

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// pollSet waits on many descriptors for the price of one goroutine and no
// thread: it is an epoll set that Go's own poller watches.
type pollSet struct {
	fd   int
	file *os.File
	raw  syscall.RawConn
}

func newPollSet() (*pollSet, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, err
	}
	s := &pollSet{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	s.raw, err = s.file.SyscallConn()
	return s, err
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
	for s.raw.Read(func(uintptr) bool { return serve() }) == nil {
		continue
	}
}

func (s *pollSet) stop() { _ = s.file.SetReadDeadline(time.Unix(1, 0)) }
