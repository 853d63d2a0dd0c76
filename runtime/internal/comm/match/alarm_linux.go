package match

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// alarm rings once when a network's descriptor is readable. Go's own poller
// would wake a thread for every packet, even while a goroutine polls for them,
// so it is given an epoll set that is silent until it is set again.
type alarm struct {
	fd      int
	file    *os.File
	watched []int
}

func newAlarm(networks []fabric.Network, ring func()) (*alarm, error) {
	networks = slices.DeleteFunc(slices.Clone(networks), func(n fabric.Network) bool { return n.Descriptor() == fabric.NoDescriptor })
	if len(networks) == 0 {
		return &alarm{}, nil
	}
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making an epoll set: %w; check ulimit -n", err)
	}
	err = unix.SetNonblock(fd, true) // so that Go's poller takes it
	a := &alarm{fd: fd, file: os.NewFile(uintptr(fd), "alarm")}
	for _, network := range networks {
		a.watched = append(a.watched, network.Descriptor())
		if err == nil {
			err = a.control(unix.EPOLL_CTL_ADD, network.Descriptor())
		}
	}
	if err != nil {
		a.close()
		return nil, fmt.Errorf("watching the networks: %w", err)
	}
	raw, _ := a.file.SyscallConn() // the file is open
	go func() {
		events := make([]unix.EpollEvent, len(networks))
		_ = raw.Read(func(uintptr) (done bool) { // until close
			if count, _ := unix.EpollWait(fd, events, 0); count != 0 {
				ring()
			}
			return false
		})
	}()
	return a, nil
}

func (a *alarm) control(operation, watched int) error {
	return unix.EpollCtl(a.fd, operation, watched, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
}

func (a *alarm) set() {
	for _, watched := range a.watched {
		_ = a.control(unix.EPOLL_CTL_MOD, watched) // this allocates nothing, so it cannot fail
	}
}

func (a *alarm) close() {
	if a.file != nil {
		_ = a.file.Close()
	}
}

func yieldCPU() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
