package shm

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// The first byte of each packet on a socket.
const (
	packetHello   = 'h' // then the secret and the sender's ID, with its ring
	packetWake    = 'w'
	packetSegment = 's' // then a segment's name, with the segment
)

var errEnded = errors.New("its process has ended")

func newSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("opening a socket: %w; check ulimit -n", err)
	}
	return fd, nil
}

// abstract names a socket that has no file.
func abstract(address []byte) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: fmt.Sprintf("@golaunch-%x", address)}
}

func dial(address []byte) (int, error) {
	fd, err := newSocket()
	if err != nil {
		return -1, err
	}
	switch err = unix.Connect(fd, abstract(address)); {
	case err == nil && isOwnUser(fd):
		return fd, nil
	case err == nil || errors.Is(err, unix.ECONNREFUSED): // anybody may take a name that has become free
		err = errEnded
	case errors.Is(err, unix.EAGAIN):
		err = errors.New("too many locales connect to it at once; raise the sysctl net.core.somaxconn")
	default:
		err = fmt.Errorf("connecting to it: %w", err)
	}
	_ = unix.Close(fd)
	return -1, err
}

func isOwnUser(socket int) bool {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid()
}

// peerPID returns 0 for a process in another namespace.
func peerPID(socket int) int {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}

func sendSegment(socket int, packet []byte, segment *Segment) error {
	err := unix.Sendmsg(socket, packet, unix.UnixRights(segment.fd), nil, unix.MSG_NOSIGNAL)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return errEnded
	}
	return os.NewSyscallError("sendmsg", err)
}

var wakePacket = []byte{packetWake}

// wake can only fail if the peer has gone or has wake-ups waiting already.
func wake(socket int) { _ = unix.Send(socket, wakePacket, unix.MSG_NOSIGNAL) }

// receive reads one packet, with the descriptor that it carries or -1. The
// packet is nil if none waits.
func receive(socket int, buffer []byte) (packet []byte, fd int, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlLength, _, _, err := unix.Recvmsg(socket, buffer, control, unix.MSG_CMSG_CLOEXEC)
	switch {
	case errors.Is(err, unix.EAGAIN):
		return nil, -1, nil
	case errors.Is(err, unix.ECONNRESET):
		// This only means that the peer left a wake-up unread. Its own packets follow.
		return receive(socket, buffer)
	case err != nil || n == 0:
		return nil, -1, io.EOF
	}
	fd = -1
	if messages, _ := unix.ParseSocketControlMessage(control[:controlLength]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			fd = fds[0]
		}
	}
	return buffer[:n], fd, nil
}

func closeIfOpen(fd *int) {
	if *fd >= 0 {
		_ = unix.Close(*fd)
		*fd = -1
	}
}
