// Package control lets a user's other golaunch commands ask a running launcher
// about its job.
//
// Each launcher listens on an abstract Unix socket, which has no file and so
// goes with the process however that ends. Anyone may connect to such a socket,
// or take a name, so both ends check the other's user with the kernel.
package control

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/head/inspection"
)

type request struct {
	Inspect bool `json:"inspect"`
	Stacks  bool `json:"stacks"`
}

type reply struct {
	Size    Size               `json:"size"`
	Report  *inspection.Report `json:"report"`
	Problem string             `json:"problem"`
}

// Size is how large a job is. It is zero until the job has been planned.
type Size struct {
	Locales int `json:"locales"`
	Nodes   int `json:"nodes"`
}

// address is a launcher's socket. Its name tells what --ps needs even of a
// launcher that cannot answer.
type address struct {
	name    string
	pid     int
	started time.Time
}

// namePrefix is shared by this user's launchers whose PIDs mean the same here.
func namePrefix() string {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintf("@golaunch/%d/%s/", os.Geteuid(), namespace)
}

// newName ends in a random number, so that nobody can take it first.
func newName(started time.Time) string {
	return fmt.Sprintf("%s%d/%d/%x", namePrefix(), os.Getpid(), started.UnixMilli(), rand.Uint64())
}

// addresses lists the names that look like this user's launchers'.
func addresses() ([]address, error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, fmt.Errorf("cannot list the launchers, which needs Linux's /proc: %w", err)
	}
	var found []address
	prefix, seen := namePrefix(), map[string]bool{}
	for line := range strings.Lines(string(table)) {
		_, rest, isOurs := strings.Cut(strings.TrimSpace(line), " "+prefix)
		var pid int
		var started int64
		if _, err := fmt.Sscanf(rest, "%d/%d/", &pid, &started); isOurs && err == nil && !seen[rest] {
			seen[rest] = true // each connection repeats the name
			found = append(found, address{prefix + rest, pid, time.UnixMilli(started)})
		}
	}
	return found, nil
}
