//go:build amd64 || ppc64le

package inspect

import "golang.org/x/sys/unix"

// olderCallName names the calls that newer architectures do without.
func olderCallName(number int) string {
	switch number {
	case unix.SYS_POLL:
		return "poll"
	case unix.SYS_SELECT:
		return "select"
	case unix.SYS_EPOLL_WAIT:
		return "epoll_wait"
	case unix.SYS_PAUSE:
		return "pause"
	case unix.SYS_ACCEPT:
		return "accept"
	}
	return ""
}
