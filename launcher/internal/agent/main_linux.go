package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/jobtls"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// kept comes before the mode of an agent that a keeper started.
const kept = "kept"

// Main runs an agent, given the arguments after [Flag].
func Main(args []string) error {
	isKept := len(args) > 0 && args[0] == kept
	if isKept {
		args = args[1:]
	}
	if len(args) == 0 || args[0] != Local && args[0] != SSH && args[0] != Slurm {
		return errors.New(Flag + " is for golaunch's own use")
	}
	if err := proc.AdoptOrphans(); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	mode := args[0]
	if mode != Local && !isKept {
		return keep(args)
	}
	conn, err := connect(mode, args[1:])
	if err != nil {
		return err
	}
	newAgent(mode, conn).run()
	return nil
}

func connect(mode string, args []string) (*wire.Conn, error) {
	switch mode {
	case Local:
		socket, err := pollable(unix.Stdout)
		return wire.NewConn(socket, socket), err
	case SSH:
		in, inErr := pollable(unix.Stdin)
		out, outErr := pollable(unix.Stdout)
		if err := errors.Join(inErr, outErr); err != nil {
			return nil, err
		}
		return wire.NewConn(in, out), wire.Greet(out, 0)
	}
	socket, err := dialLauncher(args)
	return wire.NewConn(socket, socket), err
}

func dialLauncher(args []string) (io.ReadWriter, error) {
	node, err := strconv.Atoi(os.Getenv("SLURM_PROCID"))
	if err != nil || len(args) != 1 {
		return nil, errors.New("a Slurm agent must be started by golaunch's own srun step")
	}
	key, err := jobtls.ReadKey(os.Stdin)
	if err != nil {
		return nil, err
	}
	socket, err := key.Dial(os.Getenv("SLURM_LAUNCH_NODE_IPADDR"), args[0])
	if err != nil {
		return nil, fmt.Errorf("%s cannot reach the launcher: %w; a firewall must let the nodes connect to it, as they do to srun", os.Getenv("SLURMD_NODENAME"), err)
	}
	return socket, wire.Greet(socket, node)
}

// pollable copies a standard descriptor. Go would end the process on a broken
// pipe under the original's number.
func pollable(fd int) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err == nil {
		err = unix.SetNonblock(copied, true)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use descriptor %d to reach the launcher: %w", fd, err)
	}
	return os.NewFile(uintptr(copied), "launcher"), nil
}
