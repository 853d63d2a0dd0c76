package mps

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
)

// release has each daemon end the contexts of the clients that the signal could kill.
func (h *helper) release(ctx context.Context, signal syscall.Signal, pids []int) {
	// TERM counts even where it is caught, since a handler may exit at once, as
	// Go's does. It goes to whole groups, and so reaches children born meanwhile.
	endangered := func(pid int) bool { return descendsFrom(pid, pids) }
	if signal != syscall.SIGTERM && signal != syscall.SIGKILL {
		pids = slices.DeleteFunc(pids, func(pid int) bool { return survives(pid, signal) })
		endangered = func(pid int) bool { return slices.Contains(pids, pid) }
	}
	if len(pids) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, releasePatience)
	defer cancel()
	failures := make([]error, len(h.daemons))
	var releasing sync.WaitGroup
	for i, d := range h.daemons {
		releasing.Go(func() { failures[i] = d.release(ctx, endangered) })
	}
	releasing.Wait()
	if err := cmp.Or(failures...); err != nil {
		h.warn("the MPS daemon could not end its clients safely (%v); if the GPU misbehaves, check it with nvidia-smi", err)
	}
}

// release goes on until a list shows no new client, as processes may still be starting.
func (d *daemon) release(ctx context.Context, endangered func(pid int) bool) error {
	for {
		clients, err := d.clients(ctx)
		if err != nil {
			return err
		}
		// Ending a client a second time would wait until it exits.
		released := map[client]bool{}
		var commands []string
		for _, c := range clients {
			if d.released[c] {
				released[c] = true
			} else if !released[c] && endangered(c.pid) {
				released[c] = true
				_ = syscall.Kill(c.pid, syscall.SIGCONT) // in case a stopped client cannot take part
				commands = append(commands, fmt.Sprint("terminate_client ", c.server, " ", c.pid))
			}
		}
		if d.released = released; len(commands) == 0 {
			return nil
		}
		// The answer is an error for a client that has just exited, so it is not read.
		if _, err := d.ask(ctx, commands...); err != nil {
			return err
		}
	}
}

// descendsFrom counts a process as its own descendant.
func descendsFrom(pid int, ancestors []int) bool {
	var seen []int // a reused pid could close a loop
	for pid > 1 && !slices.Contains(seen, pid) {
		if slices.Contains(ancestors, pid) {
			return true
		}
		p, _ := proc.Stat(pid)
		seen, pid = append(seen, pid), p.Parent
	}
	return false
}

// survives reports whether a process catches or ignores a signal.
func survives(pid int, signal syscall.Signal) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		if name, value, _ := strings.Cut(line, ":"); name == "SigIgn" || name == "SigCgt" {
			if mask, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64); mask&(1<<(signal-1)) != 0 {
				return true
			}
		}
	}
	return false
}
