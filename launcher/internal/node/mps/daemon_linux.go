package mps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
)

const envLogs = "CUDA_MPS_LOG_DIRECTORY"

// daemon is one MPS control daemon.
type daemon struct {
	control  string
	pipes    string
	released map[client]bool

	// Of a daemon that the job started.
	devices  string
	log      string
	lifeline *os.File
	ended    chan struct{}
	state    *os.ProcessState // once ended
}

// startDaemon does not wait for it to be ready.
func startDaemon(control, parent, devices string) (*daemon, *exit.Error) {
	// The daemon's socket is writable by all, so only the folder keeps others out.
	pipes, err := os.MkdirTemp(parent, "mps")
	if err != nil {
		return nil, exit.Errorf(exit.Broken, "cannot make a folder for the MPS daemon: %v; set TMPDIR to one that can be written", err)
	}
	d := &daemon{control: control, pipes: pipes, devices: devices, ended: make(chan struct{})}
	if len(pipes+"/control_privileged") >= len(unix.RawSockaddrUnix{}.Path) {
		err = fmt.Errorf("%s is too long a path for its sockets; set TMPDIR to a shorter one", pipes)
	} else {
		err = d.spawn()
	}
	if err != nil {
		_ = os.RemoveAll(pipes)
		return nil, exit.Errorf(exit.Broken, "cannot start the MPS daemon (%s): %v", Control, err)
	}
	return d, nil
}

func (d *daemon) spawn() error {
	logs := cmp.Or(os.Getenv(envLogs), d.pipes)
	if err := os.MkdirAll(logs, 0o777); err != nil {
		return err
	}
	log, err := os.CreateTemp(logs, "control-*.log") // nodes may share the user's folder
	if err != nil {
		return err
	}
	defer log.Close()
	input, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	d.log, d.lifeline = log.Name(), lifeline

	command := exec.Command(d.control, "-f")
	command.Env = environ.List(os.Environ()).With(
		contract.EnvMPSPipes+"="+d.pipes, envLogs+"="+logs,
		contract.EnvCUDADevices+"="+d.devices, "CUDA_DEVICE_ORDER=PCI_BUS_ID")
	command.Stdin, command.Stdout, command.Stderr = input, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	killOnHangUp(input, command.Process.Pid)
	go func() {
		_ = command.Wait() // the state says it all
		d.state = command.ProcessState
		close(d.ended)
	}()
	return nil
}

// killOnHangUp has the kernel kill a process group when the pipe that it reads
// loses its writer. Unlike a parent-death signal this reaches the daemon's
// server too, even if every golaunch process is killed at once. A sandbox that
// lacks it loses only that.
func killOnHangUp(pipe *os.File, group int) {
	fd := pipe.Fd()
	if _, err := unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL)); err == nil {
		_, _ = unix.FcntlInt(fd, unix.F_SETOWN, -group)
		_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
	}
}

// awaitReady also starts the server, which is slow, while the locales start.
func (d *daemon) awaitReady(ctx context.Context) error {
	err := errors.New("it made no socket in time")
	for {
		if _, missing := os.Stat(d.socket()); missing == nil {
			if _, err = d.ask(ctx, fmt.Sprint("start_server -uid ", os.Getuid())); err == nil {
				return nil
			}
		}
		select {
		case <-d.ended:
			return fmt.Errorf("it %s", d.epitaph())
		case <-ctx.Done():
			return err
		case <-time.After(time.Millisecond):
		}
	}
}

func (d *daemon) socket() string { return filepath.Join(d.pipes, contract.MPSSocket) }

// epitaph says how the daemon ended, with the last line that it wrote.
func (d *daemon) epitaph() string {
	_, how := exit.Describe(d.state.Sys().(syscall.WaitStatus))
	log, _ := os.ReadFile(d.log)
	text := strings.TrimSpace(string(log))
	if text == "" {
		return how
	}
	return fmt.Sprintf("%s, after writing %.200q", how, text[strings.LastIndexByte(text, '\n')+1:])
}

// ask sends commands and returns the lines of their answers.
func (d *daemon) ask(ctx context.Context, commands ...string) ([]string, error) {
	command := exec.CommandContext(ctx, d.control)
	command.Env = environ.List(os.Environ()).With(contract.EnvMPSPipes + "=" + d.pipes)
	command.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	command.WaitDelay = 100 * time.Millisecond
	output, err := command.CombinedOutput()
	text := strings.TrimSpace(string(output))
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%q got no answer in time", commands[0])
	case err != nil:
		return nil, fmt.Errorf("%q failed: %.200s", commands[0], cmp.Or(text, err.Error()))
	}
	return strings.Split(text, "\n"), nil
}

// client is a process that has a context on a server.
type client struct{ server, pid int }

func (d *daemon) clients(ctx context.Context) ([]client, error) {
	servers, err := d.ask(ctx, "get_server_list")
	if err != nil {
		return nil, err
	}
	var clients []client
	for _, server := range pidsIn(servers) {
		listed, err := d.ask(ctx, fmt.Sprint("get_client_list ", server))
		if err != nil {
			return nil, err
		}
		for _, pid := range pidsIn(listed) {
			clients = append(clients, client{server, pid})
		}
	}
	return clients, nil
}

// pidsIn leaves out other lines, such as "Server 7 not found".
func pidsIn(lines []string) (pids []int) {
	for _, line := range lines {
		if pid, err := strconv.Atoi(strings.TrimSpace(line)); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (d *daemon) quit(ctx context.Context) {
	if _, err := d.ask(ctx, "quit"); err != nil {
		return
	}
	select {
	case <-d.ended:
	case <-ctx.Done():
	}
}
