// Package input reads a job's stdin without taking what is meant for others. No
// read is ever left pending, so what arrives after the job stays for its caller.
package input

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"
)

// Recheck is how often a waiting Read asks whether input is still wanted.
const Recheck = 200 * time.Millisecond

// ErrUnwanted says that nothing was read, because nothing is wanted now.
var ErrUnwanted = errors.New("the input is no longer wanted")

// File is a reader of a file, blocking or not, that stays the caller's.
type File struct {
	File *os.File
	// Wanted is asked just before each read.
	Wanted func() bool
}

func (f File) Read(into []byte) (int, error) {
	for f.Wanted() {
		n, fd, err := f.readIfReady(into)
		switch {
		case n > 0:
			return n, nil
		case err == nil:
			return 0, io.EOF
		case errors.Is(err, unix.EIO) && isatty.IsTerminal(uintptr(fd)): // the job is in the background
			time.Sleep(Recheck)
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			return 0, &fs.PathError{Op: "read", Path: f.File.Name(), Err: err}
		}
		isReadable(fd, Recheck)
	}
	return 0, ErrUnwanted
}

// readIfReady holds the file only briefly, so that its owner can always close it.
func (f File) readIfReady(into []byte) (n, fd int, err error) {
	raw, err := f.File.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	if closed := raw.Control(func(held uintptr) {
		if fd, err = int(held), unix.EAGAIN; isReadable(fd, 0) || isWriteOnly(held) {
			n, err = unix.Read(fd, into)
		}
	}); closed != nil {
		return 0, 0, fs.ErrClosed
	}
	return n, fd, err
}

func isReadable(fd int, patience time.Duration) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
	return ready > 0
}

// isWriteOnly reports whether a read would fail at once, though poll never says so.
func isWriteOnly(fd uintptr) bool {
	flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
	return err == nil && flags&unix.O_ACCMODE == unix.O_WRONLY
}
