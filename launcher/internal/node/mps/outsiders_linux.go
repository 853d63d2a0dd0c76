package mps

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
)

// A process that finds no daemon, as when a wrapper has dropped its variables,
// silently uses the GPU without one. What gives it away is in /proc: the driver
// opens its memory device as it starts, which a client does only after it has
// connected a sequenced-packet socket, and maps that device for a context.
const memoryDevice = "nvidia-uvm"

const (
	closeLook  = 25 * time.Millisecond // the driver takes several times as long to start
	casualLook = time.Second           // where opening the device cannot be monitored
	rareLook   = 10 * time.Second      // where it can, for a container's own copy of it
)

func (h *helper) watchForOutsiders(daemons []*daemon) {
	opened := watchOpens("/dev/" + memoryDevice)
	quietLook := casualLook
	if opened != nil {
		quietLook = rareLook
	}
	var before []int
	warned := false
	for {
		began := time.Now()
		suspects := h.unconnected()
		for _, pid := range suspects {
			// One look may catch a client half way through closing its files.
			if !slices.Contains(before, pid) {
				continue
			}
			// A short program's context may come and go between two looks.
			name, running := describe(pid), hasContext(pid)
			if !warned {
				warned = true
				h.warn("%s has started CUDA without reaching the MPS daemon", name)
			}
			if running && !isListed(daemons, pid) {
				h.alarm("%s uses the GPU outside MPS: %s and the folder that it names must reach it unchanged, also through any wrapper or container", name, contract.EnvMPSPipes)
				return
			}
		}
		time.Sleep(max(closeLook, 5*time.Since(began)))
		if before = suspects; len(suspects) == 0 {
			select {
			case <-opened:
			case <-time.After(quietLook):
			}
		}
	}
}

// watchOpens returns nil if the file cannot be monitored.
func watchOpens(path string) <-chan struct{} {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	events := os.NewFile(uintptr(fd), "inotify")
	if _, err := unix.InotifyAddWatch(fd, path, unix.IN_OPEN); err != nil {
		_ = events.Close()
		return nil
	}
	opened := make(chan struct{}, 1)
	go func() {
		for buffer := make([]byte, 4096); ; opened <- struct{}{} {
			if _, err := events.Read(buffer); err != nil {
				return
			}
		}
	}()
	return opened
}

// unconnected lists the job's processes that have started CUDA with no sign of a daemon.
func (h *helper) unconnected() (pids []int) {
	for _, process := range proc.DescendantsOf(h.agent) {
		pid := process.PID
		files := openFiles(pid)
		if !slices.ContainsFunc(files, func(file string) bool { return strings.HasSuffix(file, "/"+memoryDevice) }) {
			continue
		}
		connected := func(s packetSocket) bool { return !s.listening && slices.Contains(files, "socket:["+s.inode+"]") }
		if !slices.ContainsFunc(packetSockets(strconv.Itoa(pid)), connected) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func hasContext(pid int) bool {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	return bytes.Contains(maps, []byte("/"+memoryDevice+"\n"))
}

// isListed gives the daemons the last word.
func isListed(daemons []*daemon, pid int) bool {
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	return slices.ContainsFunc(daemons, func(d *daemon) bool {
		clients, _ := d.clients(ctx)
		return slices.ContainsFunc(clients, func(c client) bool { return c.pid == pid })
	})
}
