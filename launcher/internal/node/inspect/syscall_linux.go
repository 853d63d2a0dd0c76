package inspect

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/procfs"
)

// systemCall describes a call that a process may sleep in.
type systemCall struct {
	name        string
	onFile      bool // its first argument is a descriptor
	onPath      bool // its second argument is a path
	awaitsChild bool
}

func describeCall(number int) systemCall {
	switch number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64:
		return systemCall{name: "read", onFile: true}
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64:
		return systemCall{name: "write", onFile: true}
	case unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return systemCall{name: "recv", onFile: true}
	case unix.SYS_SENDTO, unix.SYS_SENDMSG:
		return systemCall{name: "send", onFile: true}
	case unix.SYS_FSYNC, unix.SYS_FDATASYNC:
		return systemCall{name: "fsync", onFile: true}
	case unix.SYS_FLOCK:
		return systemCall{name: "flock", onFile: true}
	case unix.SYS_FCNTL:
		return systemCall{name: "fcntl", onFile: true}
	case unix.SYS_IOCTL:
		return systemCall{name: "ioctl", onFile: true}
	case unix.SYS_OPENAT:
		return systemCall{name: "open", onPath: true}
	case unix.SYS_ACCEPT4:
		return systemCall{name: "accept"}
	case unix.SYS_CONNECT:
		return systemCall{name: "connect"}
	case unix.SYS_FUTEX:
		return systemCall{name: "futex"}
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP:
		return systemCall{name: "nanosleep"}
	case unix.SYS_PPOLL:
		return systemCall{name: "poll"}
	case unix.SYS_PSELECT6:
		return systemCall{name: "select"}
	case unix.SYS_EPOLL_PWAIT:
		return systemCall{name: "epoll_wait"}
	case unix.SYS_WAIT4, unix.SYS_WAITID:
		return systemCall{name: "wait", awaitsChild: true}
	case unix.SYS_RT_SIGSUSPEND, unix.SYS_RT_SIGTIMEDWAIT:
		return systemCall{name: "sigwait", awaitsChild: true}
	}
	return systemCall{name: olderCallName(number)}
}

// currentCall returns the call that a process's main thread is in, if it is a
// known one, with its first two arguments.
func currentCall(pid int) (call systemCall, arguments [2]uint64) {
	fields := strings.Fields(procfs.Read(pid, "syscall"))
	if len(fields) <= len(arguments) {
		return call, arguments
	}
	for i := range arguments {
		arguments[i], _ = strconv.ParseUint(fields[i+1], 0, 64)
	}
	number, _ := strconv.Atoi(fields[0])
	return describeCall(number), arguments
}

// waitingIn names what a sleeping process waits in: a system call and its
// file or, failing that, the kernel's function.
func waitingIn(pid int) string {
	call, arguments := currentCall(pid)
	switch {
	case call.onFile:
		return call.name + "(" + fileName(pid, int(int32(arguments[0]))) + ")"
	case call.onPath:
		return call.name + "(" + stringAt(pid, arguments[1]) + ")"
	case call.name != "":
		return call.name
	}
	return strings.TrimPrefix(procfs.Read(pid, "wchan"), "0")
}

func fileName(pid, fd int) string {
	target, _ := os.Readlink(procfs.Path(pid, "fd/"+strconv.Itoa(fd)))
	if strings.HasPrefix(target, "/") {
		return target
	}
	if streams := []string{"stdin", "stdout", "stderr"}; fd >= 0 && fd < len(streams) {
		return streams[fd]
	}
	kind, _, _ := strings.Cut(target, ":") // such as pipe:[1234]
	return kind
}

// stringAt reads a process's memory. That blocks while the process is stuck in
// a page fault, so it gives up after a moment.
func stringAt(pid int, address uint64) string {
	const patience = 50 * time.Millisecond
	result := make(chan string, 1)
	go func() {
		text := make([]byte, unix.PathMax)
		if memory, err := os.Open(procfs.Path(pid, "mem")); err == nil {
			_, _ = memory.ReadAt(text, int64(address))
			_ = memory.Close()
		}
		text, _, _ = bytes.Cut(text, []byte{0})
		result <- string(text)
	}()
	select {
	case text := <-result:
		return text
	case <-time.After(patience):
		return ""
	}
}
