package mps

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/proc"
)

// release has each daemon end the contexts of the clients that the signal could kill.
func (h *helper) release(ctx context.Context, signal syscall.Signal) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, releasePatience)
	defer cancel()
	failures := make([]error, len(h.daemons))
	var releasing sync.WaitGroup
	for i, d := range h.daemons {
		releasing.Go(func() { failures[i] = d.release(ctx, func(pid int) bool { return h.endangers(signal, pid) }) })
	}
	releasing.Wait()
	for _, err := range failures {
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the MPS daemon could not end its clients safely (%v); if the GPU misbehaves, check it with nvidia-smi", err))
		}
	}
	return warnings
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
			if !d.released[c] && !released[c] && endangered(c.pid) {
				_ = syscall.Kill(c.pid, syscall.SIGCONT) // a stopped client could not take part
				commands = append(commands, fmt.Sprint("terminate_client ", c.server, " ", c.pid))
				released[c] = true
			} else if d.released[c] {
				released[c] = true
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

// endangers reports whether the agent's signal could kill a process. TERM counts
// even where it is caught, since a handler may exit at once, as Go's does. The
// user's signals go to the locales alone, to be handled.
func (h *helper) endangers(signal syscall.Signal, pid int) bool {
	if signal == syscall.SIGTERM || signal == syscall.SIGKILL {
		return h.isInJob(pid)
	}
	p, err := proc.Stat(pid)
	return err == nil && p.Parent == h.agent && p.Session == pid && !survives(pid, signal)
}

func (h *helper) isInJob(pid int) bool {
	var seen []int // a reused pid could close a loop
	for pid > 1 && !slices.Contains(seen, pid) {
		p, err := proc.Stat(pid)
		if err == nil && p.Parent == h.agent {
			return true
		}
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
