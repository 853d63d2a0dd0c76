package link

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// hostAnswers reports whether the peer's kernel acknowledges our pings or, once
// its buffer is full, the probes that take their place.
func hostAnswers(socket net.Conn) (answers bool) {
	conn, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		answers = err == nil && info.Retransmits == 0 && info.Probes <= 1
	})
	return answers
}
