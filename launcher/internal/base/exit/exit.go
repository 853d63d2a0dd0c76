// Package exit names golaunch's exit codes and ties them to errors.
package exit

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// The codes that are golaunch's own, not a locale's.
const (
	Stranded  = 1 // locales wait in a barrier for one that exited 0
	Usage     = 2
	TimeLimit = 124
	Broken    = 125 // a node, an agent or an output file
	CannotRun = 126
	NotFound  = 127
)

// Error is a cause together with the code that golaunch exits with.
type Error struct {
	Code int
	Text string
}

func (e *Error) Error() string { return e.Text }

// Errorf formats an Error.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Text: fmt.Sprintf(format, args...)}
}

// Code returns the code for err. A plain error is the user's input at fault.
func Code(err error) int {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return Usage
}

// BySignal is the shell's code for an end by the signal.
func BySignal(signal syscall.Signal) int { return 128 + int(signal) }

// Interrupted is the cause of a job's end by a signal to the launcher.
func Interrupted(signal syscall.Signal) *Error {
	return Errorf(BySignal(signal), "received %s; ending the job", SignalName(signal))
}

// Cancelled is the cause of a job's end by its context, whose error it wraps.
func Cancelled(err error) error {
	return fmt.Errorf("%w: %w", Errorf(BySignal(syscall.SIGTERM), "the job was cancelled"), err)
}

// SignalName returns a name such as SIGTERM.
func SignalName(signal syscall.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(signal))
}

// Describe returns the shell's code for a process's end, and words for it.
func Describe(status syscall.WaitStatus) (code int, words string) {
	if status.Signaled() {
		return BySignal(status.Signal()), fmt.Sprintf("was killed by %s (%v)", SignalName(status.Signal()), status.Signal())
	}
	return status.ExitStatus(), fmt.Sprintf("exited with code %d", status.ExitStatus())
}
