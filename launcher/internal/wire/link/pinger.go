package link

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// firstPipe is the pinger's descriptor for the first of its links.
const firstPipe = 3

// HandOver prepares the links for this process being stopped. It writes out what
// is queued. An agent behind a pipe cannot ask the kernel whether this host is
// still there, so it also starts a process that pings those in our place: this
// executable, with the arguments that lead to [Pinger].
//
// The calling goroutine must be locked to its thread until it has called takeBack.
func HandOver(links []*Link, interval time.Duration, pingerArgs ...string) (takeBack func(), err error) {
	deadline := time.Now().Add(time.Second)
	var releases []func()
	files := []uintptr{closedFile, closedFile, closedFile}
	for _, l := range links {
		release, held := l.Hold(deadline)
		switch {
		case !held:
		case l.carrier.Pipe == nil:
			release()
		default:
			releases, files = append(releases, release), append(files, descriptorOf(l.carrier.Pipe))
		}
	}
	if len(releases) == 0 {
		return func() {}, nil
	}
	self, err := os.Executable()
	pid := 0
	if err == nil {
		args := slices.Concat([]string{self}, pingerArgs, []string{interval.String(), strconv.Itoa(len(releases))})
		pid, err = syscall.ForkExec(self, args, &syscall.ProcAttr{Files: files, Sys: proc.Detached(syscall.SIGKILL)})
	}
	return func() {
		if err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, 0, nil)
		}
		for _, release := range releases {
			release()
		}
	}, err
}

const closedFile = ^uintptr(0)

// descriptorOf is File.Fd without its change to blocking mode.
func descriptorOf(file *os.File) uintptr {
	descriptor := closedFile
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { descriptor = fd })
	}
	return descriptor
}

// Pinger pings for a stopped launcher until it is killed.
func Pinger(args []string) error {
	if len(args) != 2 {
		return errors.New("a pinger needs an interval and a count")
	}
	interval, intervalErr := time.ParseDuration(args[0])
	pipes, pipesErr := strconv.Atoi(args[1])
	if err := errors.Join(intervalErr, pipesErr); err != nil {
		return err
	}
	// A write this small goes into a pipe whole or not at all.
	for ping := wire.Encode(wire.NoRun, &wire.Ping{}); ; time.Sleep(interval) {
		for pipe := range pipes {
			_, _ = syscall.Write(firstPipe+pipe, ping)
		}
	}
}
