package transport

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/agent"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Local runs the one agent as a child, which inherits stdin.
type Local struct {
	pid    int
	socket *os.File
}

// Commands returns nothing: no other program is involved.
func (*Local) Commands() []string { return nil }

// Start forks the agent.
func (l *Local) Start(arrive func(Arrival)) error {
	if err := l.fork(); err != nil {
		return fmt.Errorf("cannot start the agent: %w", err)
	}
	arrive(Arrival{Conn: wire.NewConn(l.socket, l.socket)})
	return nil
}

func (l *Local) fork() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := proc.AdoptOrphans(); err != nil {
		return err
	}
	ends, err := proc.SocketPair()
	if err != nil {
		return err
	}
	defer syscall.Close(ends[1])
	_ = syscall.SetNonblock(ends[0], true)
	_ = syscall.SetsockoptInt(ends[1], syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1<<20)
	l.socket = os.NewFile(uintptr(ends[0]), "agent")
	l.pid, err = syscall.ForkExec(self, []string{self, agent.Flag, agent.Local}, &syscall.ProcAttr{
		Env:   []string{proc.AgentThreads()}, // the locales' environment travels in a message
		Files: proc.AgentFiles(0, uintptr(ends[1]), 2),
		Sys:   proc.Detached(0),
	})
	return err
}

// Close reaps the agent. If it did not finish, its locales' descendants have
// become this process's, and are killed.
func (l *Local) Close(_ context.Context, clean bool) {
	if l.pid == 0 {
		return
	}
	// Nothing more is wanted of the agent, and a stopped one must not hold up the wait.
	_ = syscall.Kill(l.pid, syscall.SIGKILL)
	_, _ = syscall.Wait4(l.pid, nil, 0, nil)
	if !clean {
		proc.KillDescendants()
	}
	_ = l.socket.Close()
}
