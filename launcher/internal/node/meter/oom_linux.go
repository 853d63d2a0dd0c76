package meter

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// OOMCounter tells a kill by the out-of-memory killer from any other SIGKILL.
// It goes by the count of such kills in this process's memory cgroup, which
// the locales share. Where that shows none, it tries the kernel's log.
type OOMCounter struct {
	first *time.Timer // for the first reading

	mu       sync.Mutex
	file     string // with the count, if there is one
	assigned int    // kills from before the job, or already put down to a locale
}

// countDelay keeps the first reading out of a job's start, and out of short jobs
// altogether. For a kill that comes sooner, only the kernel's log can tell.
const countDelay = 10 * time.Millisecond

// NewOOMCounter returns a counter of the kills from about now on.
func NewOOMCounter() *OOMCounter {
	c := new(OOMCounter)
	c.first = time.AfterFunc(countDelay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		cgroups, _ := os.ReadFile("/proc/self/cgroup")
		c.file, c.assigned = findKillCount("/sys/fs/cgroup", string(cgroups))
	})
	return c
}

// Stop saves the first reading, if it has not been made yet.
func (c *OOMCounter) Stop() { c.first.Stop() }

// Killed is asked once about each process that has died of SIGKILL.
func (c *OOMCounter) Killed(pid int, started time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if count, _ := readKillCount(c.file); count <= c.assigned {
		return kernelLogNames(pid, started)
	}
	c.assigned++
	return true
}

// findKillCount looks in the process's cgroup and then above it, since a
// container or a Slurm task may have the memory controller only higher up.
func findKillCount(mount, cgroups string) (file string, count int) {
	for line := range strings.Lines(cgroups) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(line, ":")
		name := "memory.events"
		if controllers == "memory" {
			name = "memory.oom_control" // cgroup v1
		} else if controllers != "" {
			continue
		}
		for path = filepath.Join("/", path); ; path = filepath.Dir(path) {
			file = filepath.Join(mount, controllers, path, name)
			if count, known := readKillCount(file); known {
				return file, count
			}
			if path == "/" {
				break
			}
		}
	}
	return "", 0
}

func readKillCount(file string) (count int, known bool) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(line, "oom_kill "); found {
			count, err := strconv.Atoi(strings.TrimSpace(value))
			return count, err == nil
		}
	}
	return 0, false
}

func kernelLogNames(pid int, since time.Time) bool {
	log, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(log)
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	const clockDrift = time.Second
	earliest := time.Duration(now.Nano()) - time.Since(since) - clockDrift
	for record := make([]byte, 8<<10); ; {
		n, err := unix.Read(log, record)
		if errors.Is(err, unix.EPIPE) { // some records were overwritten
			continue
		} else if n <= 0 {
			return false
		}
		if isKillRecord(record[:n], pid, earliest) {
			return true
		}
	}
}

// isKillRecord reads "LEVEL,SERIAL,MICROSECONDS,FLAGS;TEXT".
func isKillRecord(record []byte, pid int, earliest time.Duration) bool {
	fields := bytes.SplitN(record, []byte(","), 4)
	if len(fields) < 4 || !bytes.Contains(fields[3], []byte("Killed process "+strconv.Itoa(pid)+" ")) {
		return false
	}
	microseconds, _ := strconv.ParseInt(string(fields[2]), 10, 64)
	return time.Duration(microseconds)*time.Microsecond >= earliest
}
