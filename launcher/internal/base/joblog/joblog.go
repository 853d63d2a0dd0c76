// Package joblog writes golaunch's own messages to stderr, one line each.
package joblog

import (
	"io"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
)

// Log never blocks its caller. At first it writes from a goroutine of its own,
// and once locales write to stderr too, through the job's output.
type Log struct {
	hclog.Logger

	mu         sync.Mutex
	stderr     io.Writer
	redirected io.Writer
	queue      []string
	flushed    chan struct{} // non-nil while the queue is being written
}

// New returns a log. Verbose adds each step, and quiet drops warnings.
func New(stderr io.Writer, verbose, quiet bool) *Log {
	level := hclog.Warn
	if verbose {
		level = hclog.Debug
	} else if quiet {
		level = hclog.Error
	}
	l := &Log{stderr: stderr}
	l.Logger = hclog.New(&hclog.LoggerOptions{Name: "golaunch", Level: level, Output: l, DisableTime: true})
	return l
}

// Write takes one entry. A newline that came in with a user's text is escaped,
// so that an entry is always one line.
func (l *Log) Write(entry []byte) (int, error) {
	line := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(strings.TrimSuffix(string(entry), "\n")) + "\n"
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.redirected != nil {
		_, err := io.WriteString(l.redirected, line)
		return len(entry), err
	}
	if l.queue = append(l.queue, line); l.flushed == nil {
		l.flushed = make(chan struct{})
		go l.writeQueue()
	}
	return len(entry), nil
}

func (l *Log) writeQueue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) > 0 {
		lines := strings.Join(l.queue, "")
		l.queue = nil
		l.mu.Unlock()
		_, _ = io.WriteString(l.stderr, lines)
		l.mu.Lock()
	}
	close(l.flushed)
	l.flushed = nil
}

// Flush waits until the entries so far have left the log.
func (l *Log) Flush() {
	l.mu.Lock()
	flushed := l.flushed
	l.mu.Unlock()
	if flushed != nil {
		<-flushed
	}
}

// Redirect sends later entries to a writer that never blocks. Flush first, unless
// both may write to stderr at once.
func (l *Log) Redirect(to io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.redirected = to
}

// Tell logs a plain line, unless warnings are dropped.
func (l *Log) Tell(text string) {
	if l.IsWarn() {
		_, _ = io.WriteString(l, "golaunch: "+text)
	}
}

// WarnAll logs each warning.
func (l *Log) WarnAll(warnings []string) {
	for _, warning := range warnings {
		l.Warn(warning)
	}
}

// Conclude reports an action's error, if any, flushes, and returns the exit code.
func (l *Log) Conclude(err error) int {
	if err != nil {
		l.Error(err.Error())
	}
	l.Flush()
	return exit.Code(err)
}
