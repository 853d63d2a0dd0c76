package wire

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SendFrom is Send for size bytes that are waiting in a pipe, and that would
// fit the last Buffer. Where it can, it has the kernel move them, which saves
// two copies.
func (w *ChunkWriter) SendFrom(pipe int, run Run, locale, size int) {
	frame := w.enclose(run, locale, size)
	head, data := frame[:len(frame)-size], frame[len(frame)-size:]
	w.conn.writing.Lock()
	defer w.conn.writing.Unlock()
	_, _ = w.conn.writer.Write(head)
	if file, ok := w.conn.writer.(*os.File); ok {
		data = data[splice(file, pipe, size):]
	}
	for len(data) > 0 {
		n, _ := unix.Read(pipe, data)
		if n <= 0 {
			return
		}
		_, _ = w.conn.writer.Write(data[:n])
		data = data[n:]
	}
}

func splice(to *os.File, pipe, size int) (moved int) {
	poller, err := to.SyscallConn()
	if err != nil {
		return 0
	}
	_ = poller.Write(func(fd uintptr) (done bool) {
		for moved < size {
			n, err := unix.Splice(pipe, nil, int(fd), nil, size-moved, unix.SPLICE_F_NONBLOCK)
			if n <= 0 {
				return !errors.Is(err, unix.EAGAIN)
			}
			moved += int(n)
		}
		return true
	})
	return moved
}
