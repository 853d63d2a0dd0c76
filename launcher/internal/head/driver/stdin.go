package driver

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/head/input"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// forwardStdin sends input to locale 0, as fast as that reads it, until the job
// is over.
func (d *Driver) forwardStdin(to *wire.ChunkWriter) {
	from, done := d.openStdin()
	defer done()
	for {
		buffer := to.Buffer()
		if !d.isRunning() {
			return
		}
		n, err := from.Read(buffer)
		if errors.Is(err, input.ErrUnwanted) {
			return
		}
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

func (d *Driver) isRunning() bool {
	select {
	case <-d.over:
		return false
	default:
		return true
	}
}

// openStdin returns the job's input, for the calling goroutine alone. As in
// os/exec, only a file's read can be called off when the job ends.
func (d *Driver) openStdin() (from io.Reader, done func()) {
	file, isFile := d.Stdin.(*os.File)
	switch {
	case d.Stdin == nil:
		return strings.NewReader(""), func() {}
	case !isFile:
		return d.Stdin, func() {}
	case file != os.Stdin:
		return input.File{File: file, Wanted: d.isRunning}, func() {}
	}
	from = processStdin{input.File{File: file, Wanted: d.isRunning}}
	if isatty.IsTerminal(uintptr(unix.Stdin)) {
		// In the background, the terminal's input is left to the shell.
		return from, proc.AllowBackgroundUse()
	}
	return from, func() {}
}

// processStdin takes any failure for the end. nohup, for one, leaves a stdin that
// cannot be read.
type processStdin struct{ input.File }

func (p processStdin) Read(into []byte) (int, error) {
	n, err := p.File.Read(into)
	if err != nil && !errors.Is(err, input.ErrUnwanted) {
		err = io.EOF
	}
	return n, err
}
