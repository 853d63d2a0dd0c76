package comm

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
)

// notice is the file in which an inspection finds the call that the locale waits
// in. It is made when a wait first lasts, and only the endpoint writes to it.
type notice struct{ file *os.File }

// publish ignores errors, after which an inspection names a system call instead.
func (n *notice) publish(call string) {
	if n.file == nil {
		fd, err := unix.MemfdCreate(contract.WaitingFile, unix.MFD_CLOEXEC)
		if err != nil {
			return
		}
		n.file = os.NewFile(uintptr(fd), contract.WaitingFile)
	}
	_, _ = n.file.WriteAt([]byte(call+"\n"), 0)
}

func (n *notice) close() {
	if n.file != nil {
		_ = n.file.Close()
	}
}
