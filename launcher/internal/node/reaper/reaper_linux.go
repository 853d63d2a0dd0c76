package reaper

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// ErrKilled says that a reaper has died.
var ErrKilled = errors.New("the process that starts this partition's tasks was killed")

// Listener hears what becomes of one locale, on the reaper's own goroutine.
type Listener interface {
	// Forked comes first. Nothing follows an error.
	Forked(pid int, err error)
	Reaped(status syscall.WaitStatus)
	Emptied(used wire.Resources)
	// Killed takes the place of whatever has yet to come. The processes that were
	// below the reaper are then the agent's own children.
	Killed()
}

// Reaper is the agent's end of a reaper process.
type Reaper struct {
	PID     int
	socket  *os.File
	request wire.Frames // kept for its memory

	mu       sync.Mutex
	listener Listener // nil while the partition is free
	dead     bool
}

// Start starts a reaper, which has the calling thread's binding and dies with it.
func Start() (*Reaper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ends, err := proc.SocketPair()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(ends[1])
	_ = syscall.SetNonblock(ends[0], true)
	r := &Reaper{socket: os.NewFile(uintptr(ends[0]), "reaper")}
	r.PID, err = syscall.ForkExec(self, []string{self, wire.AgentFlag, wire.ModeReaper}, &syscall.ProcAttr{
		Env:   environ.List(proc.AgentEnv()).With("GOMAXPROCS=1"),
		Files: []uintptr{uintptr(ends[1]), 2, 2},
		Sys:   proc.Detached(syscall.SIGKILL),
	})
	if err != nil {
		_ = r.socket.Close()
		return nil, err
	}
	go r.listen()
	return r, nil
}

// IsDead reports whether the process has gone.
func (r *Reaper) IsDead() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dead
}

// Fork has a free reaper start a locale. The caller keeps its copies of the files.
// Unless it returns an error, the listener hears the rest.
func (r *Reaper) Fork(request *wire.Fork, files []int, listener Listener) error {
	r.mu.Lock()
	r.listener = listener
	dead := r.dead
	r.mu.Unlock()
	if dead {
		return ErrKilled
	}
	r.request = r.request[:0].Append(wire.NoRun, request)
	frames, sent := r.request, 0
	poller, err := r.socket.SyscallConn()
	if err == nil {
		_ = poller.Write(func(fd uintptr) (done bool) {
			sent, err = unix.SendmsgN(int(fd), frames, unix.UnixRights(files...), nil, unix.MSG_NOSIGNAL)
			return !errors.Is(err, unix.EAGAIN)
		})
	}
	if err != nil {
		_ = syscall.Kill(r.PID, syscall.SIGKILL) // so that the listener hears of it
	} else if sent < len(frames) {
		_, _ = r.socket.Write(frames[sent:])
	}
	return nil
}

func (r *Reaper) listen() {
	for conn := wire.NewConn(r.socket, nil); ; {
		_, message, err := conn.Receive()
		if err != nil {
			r.bury()
			return
		}
		switch m := message.(type) {
		case *wire.Forked:
			if m.Errno != 0 {
				r.currentListener(true).Forked(0, syscall.Errno(m.Errno))
			} else {
				r.currentListener(false).Forked(m.PID, nil)
			}
		case *wire.Reaped:
			r.currentListener(false).Reaped(m.Status)
		case *wire.Emptied:
			r.currentListener(true).Emptied(m.Used)
		}
	}
}

func (r *Reaper) currentListener(lastNews bool) Listener {
	r.mu.Lock()
	defer r.mu.Unlock()
	listener := r.listener
	if lastNews {
		r.listener = nil
	}
	return listener
}

// bury waits for the process, since only then have its children been handed on.
func (r *Reaper) bury() {
	_, _ = syscall.Wait4(r.PID, nil, 0, nil)
	r.mu.Lock()
	listener := r.listener
	r.dead = true
	r.mu.Unlock()
	if _ = r.socket.Close(); listener != nil {
		listener.Killed()
	}
}
