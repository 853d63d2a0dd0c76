package launcher

import (
	"errors"
	"time"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// forwardStdin sends stdin to locale 0, as fast as that reads it.
func forwardStdin(to *wire.ChunkWriter) {
	const backgroundRetry = 200 * time.Millisecond
	terminal := isatty.IsTerminal(uintptr(unix.Stdin))
	if terminal {
		defer proc.AllowBackgroundReads()()
	}
	for {
		n, err := unix.Read(unix.Stdin, to.Buffer())
		switch {
		case n > 0:
			to.Send(0, n)
			continue
		case terminal && errors.Is(err, unix.EIO):
			// The job is in the background, and the input is the shell's.
			time.Sleep(backgroundRetry)
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			to.Send(0, 0)
			return
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, -1)
	}
}
