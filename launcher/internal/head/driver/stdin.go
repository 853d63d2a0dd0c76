package driver

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// forwardStdin sends input to locale 0, as fast as that reads it, until the job
// is over.
func (d *Driver) forwardStdin(to *wire.ChunkWriter) {
	from, done := d.openStdin()
	defer done()
	for {
		buffer := to.Buffer()
		select {
		case <-d.over:
			return
		default:
		}
		n, err := from.Read(buffer)
		if n > 0 {
			to.Send(wire.NoRun, 0, n)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				d.Log.Warn("cannot read stdin, so locale 0 sees its end: " + err.Error())
			}
			break
		}
	}
	to.Buffer()
	to.Send(wire.NoRun, 0, 0)
}

// openStdin returns the job's input, for the calling goroutine alone.
func (d *Driver) openStdin() (from io.Reader, done func()) {
	switch {
	case d.Stdin == nil:
		return strings.NewReader(""), func() {}
	case d.Stdin != os.Stdin:
		return d.Stdin, func() {}
	case isatty.IsTerminal(uintptr(unix.Stdin)):
		return processStdin{terminal: true}, proc.AllowBackgroundReads()
	}
	return processStdin{}, func() {}
}

// processStdin bears with a descriptor that another process has made non-blocking,
// and leaves a terminal's input to the shell while the job is in the background.
type processStdin struct{ terminal bool }

func (p processStdin) Read(into []byte) (int, error) {
	const backgroundRetry = 200 * time.Millisecond
	for {
		n, err := unix.Read(unix.Stdin, into)
		switch {
		case n > 0:
			return n, nil
		case p.terminal && errors.Is(err, unix.EIO):
			time.Sleep(backgroundRetry)
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			return 0, io.EOF // nohup, for one, leaves a stdin that cannot be read
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, -1)
	}
}
