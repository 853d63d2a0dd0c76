package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
)

// openStream returns the writer to use for the launcher's stdout or stderr.
func openStream(to io.Writer, name string) (_ io.Writer, terminal bool) {
	file, isFile := to.(*os.File)
	if !isFile {
		return to, false
	}
	fd := file.Fd()
	return &descriptor{file: file, fd: int(fd), name: name}, isatty.IsTerminal(fd)
}

func isRegularFile(w io.Writer) bool {
	file, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func samePlace(a, b io.Writer) bool {
	fileA, isFileA := a.(*os.File)
	fileB, isFileB := b.(*os.File)
	if !isFileA || !isFileB {
		return reflect.ValueOf(a).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// descriptor writes to an inherited descriptor. Unlike os.File, it returns a
// broken stdout as an error, and waits if the descriptor is non-blocking.
type descriptor struct {
	file    *os.File // keeps the collector from closing fd
	fd      int
	name    string
	widened bool
}

func (d *descriptor) Write(data []byte) (written int, err error) {
	if len(data) >= proc.FloodSize && !d.widened {
		d.widened = true
		proc.WidenPipe(d.fd, 1<<20)
	}
	for written < len(data) {
		n, err := unix.Write(d.fd, data[written:])
		switch {
		case err == nil:
			written += n
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(d.fd), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return written, &fs.PathError{Op: "write", Path: d.name, Err: err}
		}
	}
	return written, nil
}
