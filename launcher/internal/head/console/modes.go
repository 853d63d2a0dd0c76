// Package console is the launcher's end of an interactive locale's terminal. It
// passes the user's keys on untouched, since the node's pseudo-terminal does the
// echoing, the line editing and the signals.
package console

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
)

// withRawInput returns modes that pass every key on. Output is still
// processed, since the other locales write plain newlines to the same screen.
func withRawInput(modes unix.Termios) unix.Termios {
	modes.Iflag &^= unix.BRKINT | unix.ICRNL | unix.IGNCR | unix.INLCR | unix.ISTRIP | unix.IXON
	modes.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.IEXTEN | unix.ISIG
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	return modes
}

// GuardFlag makes golaunch run [Guard].
const GuardFlag = "--restore-terminal"

// Guard is a process that restores the terminal's modes if the launcher is
// killed. Its stdin brings the modes and then ends; its stdout is the terminal.
func Guard() {
	var saved unix.Termios
	if binary.Read(os.Stdin, binary.NativeEndian, &saved) != nil {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	restoreIfRaw(unix.Stdout, &saved)
}

// restoreIfRaw is for a terminal that a shell may have taken back. Any modes that
// the shell has set since must stand.
func restoreIfRaw(fd int, saved *unix.Termios) {
	if now, err := unix.IoctlGetTermios(fd, getModes); err == nil && *now == withRawInput(*saved) {
		_ = unix.IoctlSetTermios(fd, setModes, saved)
	}
}

// inBackground reports whether touching the terminal would stop the launcher.
func inBackground(fd int) bool {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && group != unix.Getpgrp()
}

// makeRaw switches a terminal to raw input until restore is called.
func makeRaw(terminal *os.File) (restore func(), err error) {
	fd := int(terminal.Fd())
	saved, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	guard := exec.Command(self, GuardFlag)
	guard.Stdout, guard.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true}
	lifeline, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the process that would restore it: %w", err)
	}
	_ = binary.Write(lifeline, binary.NativeEndian, saved)
	restore = func() {
		// A TSTP to the whole group stops a calling script first, and its shell takes over.
		done := proc.AllowBackgroundUse()
		if inBackground(fd) {
			restoreIfRaw(fd, saved)
		} else {
			_ = unix.IoctlSetTermios(fd, setModes, saved)
		}
		done()
		_, _ = lifeline.Close(), guard.Wait()
	}
	if err := unix.IoctlSetTermios(fd, setModes, new(withRawInput(*saved))); err != nil {
		restore()
		return nil, err
	}
	return restore, nil
}
