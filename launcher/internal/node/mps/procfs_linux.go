package mps

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
)

// openFiles returns where a process's descriptors lead.
func openFiles(pid int) (files []string) {
	folder := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if file, err := os.Readlink(folder + entry.Name()); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// packetSocket is a Unix socket of the type that MPS uses.
type packetSocket struct {
	inode, path string
	listening   bool
}

// packetSockets lists those of a process's network namespace.
func packetSockets(process string) (sockets []packetSocket) {
	const flags, kind, inode = 3, 4, 6
	table, _ := os.ReadFile("/proc/" + process + "/net/unix")
	for line := range strings.Lines(string(table)) {
		if row := strings.Fields(line); len(row) > inode && row[kind] == "0005" {
			sockets = append(sockets, packetSocket{row[inode], strings.Join(row[inode+1:], " "), row[flags] == "00010000"})
		}
	}
	return sockets
}

func isListening(path string) bool {
	return slices.ContainsFunc(packetSockets("self"), func(s packetSocket) bool { return s.listening && s.path == path })
}

// describe names a process, and its locale if it or a parent still has that variable.
func describe(pid int) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	text := fmt.Sprintf("process %d (%s)", pid, strings.TrimSpace(string(name)))
	p, _ := proc.Stat(pid)
	for _, holder := range []int{pid, p.Parent, p.Group} {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", holder))
		for entry := range strings.SplitSeq(string(environment), "\x00") {
			if id, ok := strings.CutPrefix(entry, contract.EnvLocaleID+"="); ok {
				return text + " of locale " + id
			}
		}
	}
	return text
}
