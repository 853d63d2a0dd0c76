package cleanup

import (
	"os"

	"golang.org/x/sys/unix"
)

// isAbandoned asks for a write lease, which the kernel grants only to a file's sole holder.
func isAbandoned(path string) bool {
	var file unix.Stat_t
	// An empty file may be so new that its maker does not count as a holder yet.
	if unix.Lstat(path, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG || int(file.Uid) != os.Geteuid() || file.Size == 0 {
		return false
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	return err == nil
}
