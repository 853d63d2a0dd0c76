package driver

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/head/tasklog"
	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
	"github.com/golaunch/golaunch/launcher/internal/plan/tasklist"
)

const progressInterval = 200 * time.Millisecond

// progress is the line that shows a person how far a farm has come.
type progress struct {
	terminal   int
	ticker     *time.Ticker
	began      time.Time
	doneBefore int          // by the log
	total      atomic.Int64 // of the list; 0 while that is unknown
}

// newProgress returns nil unless stderr is a terminal that can redraw a line.
func newProgress(d *Driver, log *tasklog.Log) *progress {
	stderr, isFile := d.Output.Stderr.(*os.File)
	if !isFile || d.Quiet || os.Getenv("TERM") == "dumb" || !isatty.IsTerminal(stderr.Fd()) {
		return nil
	}
	p := &progress{terminal: int(stderr.Fd()), ticker: time.NewTicker(progressInterval), began: time.Now()}
	if log != nil {
		p.doneBefore = log.Succeeded()
	}
	go func() { p.total.Store(countTasks(d.Settings.Farm)) }()
	return p
}

// countTasks returns 0 for a list that cannot be read twice.
func countTasks(asked *spec.Farm) (count int64) {
	if info, err := os.Stat(asked.List); asked.List == "-" || err != nil || !info.Mode().IsRegular() {
		return 0
	}
	file, err := os.Open(asked.List)
	if err != nil {
		return 0
	}
	defer file.Close()
	for list := tasklist.NewReader(file, asked.Command); ; count++ {
		if _, err := list.Next(); err != nil {
			return count
		}
	}
}

func (f *farm) progressDue() <-chan time.Time {
	if f == nil || f.progress == nil {
		return nil
	}
	return f.progress.ticker.C
}

func (f *farm) showProgress() {
	p := f.progress
	line := p.describe(f.d.machine.Progress(), time.Since(p.began))
	// A line that wraps cannot be erased, and one from the background would cover the prompt.
	if size, err := unix.IoctlGetWinsize(p.terminal, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		line = line[:min(len(line), int(size.Col)-1)]
	}
	if foreground, err := unix.IoctlGetInt(p.terminal, unix.TIOCGPGRP); err == nil && int32(foreground) != int32(syscall.Getpgrp()) {
		line = ""
	}
	f.d.output.ShowStatus(line)
}

func (p *progress) describe(now supervise.Progress, elapsed time.Duration) string {
	done, total := strconv.Itoa(now.Succeeded+now.Skipped), int(p.total.Load())
	if total > 0 {
		done += " of " + strconv.Itoa(total)
	}
	line := fmt.Sprintf("%s done, %d running, %d failed", done, now.Running, now.Failed)
	if ended := now.Succeeded + now.Failed; total > 0 && ended > 0 {
		left := max(total-max(now.Skipped, p.doneBefore)-ended, now.Running)
		line += ", about " + max(elapsed/time.Duration(ended)*time.Duration(left), time.Second).Round(time.Second).String() + " left"
	}
	return line
}

func (f *farm) hideProgress() {
	if f != nil && f.progress != nil {
		f.progress.ticker.Stop()
		f.progress = nil
		f.d.output.ShowStatus("")
	}
}
