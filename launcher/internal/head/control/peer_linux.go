package control

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// peer returns the process at the other end, and whether it is this user's.
func peer(conn *net.UnixConn) (pid int, sameUser bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) {
		if who, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid, sameUser = int(who.Pid), int(who.Uid) == os.Geteuid()
		}
	})
	return pid, sameUser
}
