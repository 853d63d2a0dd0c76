// Package tasklog keeps the file of --task-log, which has one JSON line for each
// try of a task, and works out from it what --resume has left to run.
package tasklog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/patherr"
)

// lockPatience lets a farm that was killed a moment ago finish dying.
const lockPatience = time.Second

// Log is an open task log. One goroutine may call Append while another uses Remaining.
type Log struct {
	path      string
	file      *os.File
	isStream  bool  // a pipe, a device or golaunch's own output: only ever written
	size      int64 // of a file, which ends with a whole line
	damage    error // the failed write that left half a line behind for good
	successes *successes
	buffer    bytes.Buffer
}

// Open makes or opens a log, and locks it until Close or the end of the process.
// A log that has entries is an error unless resume is set. After an error, the file is as it was.
func Open(path string, resume bool) (log *Log, warnings []string, err error) {
	log = &Log{path: path, successes: newSuccesses(nil)}
	info, statErr := os.Stat(path)
	log.isStream = statErr == nil && !info.IsDir() && (!info.Mode().IsRegular() || ownOutput(info) >= 0)
	switch {
	case !log.isStream:
		warnings, err = log.openFile(resume)
	case resume:
		err = errors.New("--resume cannot read back a pipe, a device or golaunch's own output; name a file of its own")
	default:
		err = log.openStream(info)
	}
	if err != nil {
		log.file.Close()
		return nil, nil, fmt.Errorf("task log %q: %w", path, err)
	}
	for i, warning := range warnings {
		warnings[i] = fmt.Sprintf("task log %q: %s", path, warning)
	}
	return log, warnings, nil
}

// ownOutput returns the descriptor of the standard stream that goes to this file, or -1.
func ownOutput(info fs.FileInfo) int {
	for i, stream := range []*os.File{os.Stdout, os.Stderr} {
		if other, err := stream.Stat(); err == nil && os.SameFile(info, other) {
			return unix.Stdout + i
		}
	}
	return -1
}

func (l *Log) openStream(info fs.FileInfo) (err error) {
	if own := ownOutput(info); own >= 0 {
		// Opening it anew would give a second position in a file, and each writer would overwrite the other.
		copied, err := unix.FcntlInt(uintptr(own), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
		l.file = os.NewFile(uintptr(copied), l.path)
		return err
	}
	l.file, err = os.OpenFile(l.path, os.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errors.Is(err, unix.ENXIO) && info.Mode()&fs.ModeNamedPipe != 0 {
		return errors.New("nothing reads that pipe; start its reader first")
	}
	return cannotOpen(err)
}

func (l *Log) openFile(resume bool) (warnings []string, err error) {
	if l.file, err = os.OpenFile(l.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, cannotOpen(err)
	}
	switch err := lock(l.file); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, errors.New("another farm is using it; wait for that one to end, or name another file")
	case err != nil:
		warnings = append(warnings, fmt.Sprintf("its file system cannot lock it (%v), so make sure that no other farm uses it", err))
	}
	held, err := read(l.file, resume)
	if err != nil {
		return nil, err
	}
	l.size, l.successes = held.size, held.successes
	if held.tornLine > 0 {
		warnings = append(warnings, fmt.Sprintf("dropping line %d, which was cut short", held.tornLine))
		err = patherr.Cause(l.file.Truncate(l.size))
	}
	if held.lacksEnding && err == nil {
		err = l.write([]byte("\n"))
	}
	return warnings, err
}

func cannotOpen(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; name a file that you can write, in a folder that exists", patherr.Cause(err))
}

// flock is replaced by a test, since its file systems all have locks.
var flock = unix.Flock

func lock(file *os.File) error {
	const pause = 20 * time.Millisecond
	for waited := time.Duration(0); ; waited += pause {
		err := flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) || waited >= lockPatience {
			return err
		}
		time.Sleep(pause)
	}
}

// Succeeded returns how many entries had exit code 0 when the log was opened.
func (l *Log) Succeeded() int { return len(l.successes.sorted) }

// Append adds the entries in one write. If that fails, a file still ends with a whole line.
// It waits for as long as the disk, or a pipe's reader, makes it.
func (l *Log) Append(entries ...Entry) error {
	l.buffer.Reset()
	encoder := json.NewEncoder(&l.buffer)
	encoder.SetEscapeHTML(false) // so that grep finds a line with > or &&
	for _, entry := range entries {
		if err := encoder.Encode(newRecord(entry)); err != nil {
			return l.cannotWrite(err)
		}
	}
	return l.cannotWrite(l.write(l.buffer.Bytes()))
}

func (l *Log) write(lines []byte) error {
	if l.damage != nil || len(lines) == 0 {
		return l.damage
	}
	written, err := l.file.Write(lines)
	err = patherr.Cause(err)
	whole := bytes.LastIndexByte(lines[:written], '\n') + 1
	l.size += int64(whole)
	if whole < written && (l.isStream || l.file.Truncate(l.size) != nil) {
		l.damage = err
	}
	return err
}

// Close gives up the lock. A network file system may report a failed write only now.
func (l *Log) Close() error { return l.cannotWrite(patherr.Cause(l.file.Close())) }

func (l *Log) cannotWrite(err error) error {
	switch {
	case err == nil:
		return nil
	case l.isStream:
		return fmt.Errorf("cannot write the task log %q: %w; name a file to keep it in", l.path, err)
	}
	return fmt.Errorf("cannot write the task log %q: %w; once it can be written, go on with --resume", l.path, err)
}
