//go:build !linux

package control

import "net"

func peer(*net.UnixConn) (pid int, sameUser bool) { return 0, false }
