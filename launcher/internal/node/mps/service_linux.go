package mps

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/plan/gpushare"
)

// How long the helper may take, and how much longer the agent waits for it.
const (
	startPatience   = 30 * time.Second
	releasePatience = 5 * time.Second
	quitPatience    = 3 * time.Second
	helperSlack     = time.Second
)

// request asks the helper to release PIDs for Signal, or else to serve Devices.
type request struct {
	Devices []string
	Signal  syscall.Signal
	PIDs    []int
}

// reply answers the oldest open request, unless it is Unasked.
type reply struct {
	Unasked bool
	Failure *exit.Error
	Warning string
	Pipes   []string
}

// Service is the agent's end of the helper. A nil one stands for a job without
// MPS, for which Failed and Close do nothing.
type Service struct {
	pid    int
	socket *os.File
	warn   func(string)
	failed chan *exit.Error
	gone   chan struct{}

	mu      sync.Mutex
	waiting []chan reply
}

// FindControl returns the path of Control, or an error for the user.
func FindControl(searchPath string) (string, error) {
	control, failure := proc.FindCommand([]string{Control}, searchPath, false)
	if failure != nil {
		return "", fmt.Errorf("sharing a GPU at once needs %s, which is not on PATH; install it, as it comes with the NVIDIA driver, or drop --gpu-share and --gpu-memory", Control)
	}
	return filepath.Abs(control.Path)
}

// Open starts the helper by running this executable with args, which must lead
// to [Main]. env is the locales' environment, and private folders go into parent.
// warn is called on a goroutine of its own.
func Open(args []string, control string, env environ.List, parent string, warn func(string)) (*Service, error) {
	s := &Service{warn: warn, failed: make(chan *exit.Error, 1), gone: make(chan struct{})}
	if err := s.spawn(slices.Concat(args, []string{control, parent, strconv.Itoa(os.Getpid())}), env); err != nil {
		return nil, fmt.Errorf("cannot start the helper that supervises MPS: %w", err)
	}
	go s.listen()
	return s, nil
}

func (s *Service) spawn(args []string, env environ.List) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(ends[1])
	s.pid, err = syscall.ForkExec(self, append([]string{self}, args...), &syscall.ProcAttr{
		// The locales' tools and limits are not for the daemon.
		Env:   env.With("LD_PRELOAD", gpushare.EnvThreadPercent, gpushare.EnvMemoryLimit),
		Files: []uintptr{uintptr(ends[1]), null.Fd(), null.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_PARENT},
	})
	if err != nil {
		_ = syscall.Close(ends[0])
		return err
	}
	s.socket = os.NewFile(uintptr(ends[0]), "MPS helper")
	return nil
}

func (s *Service) listen() {
	defer close(s.gone)
	for in := json.NewDecoder(s.socket); ; {
		var r reply
		if in.Decode(&r) != nil {
			s.raise(helperLost())
			return
		}
		switch {
		case r.Warning != "":
			s.warn(r.Warning)
		case r.Unasked:
			s.raise(r.Failure)
		default:
			s.mu.Lock()
			s.waiting[0] <- r
			s.waiting = s.waiting[1:]
			s.mu.Unlock()
		}
	}
}

func helperLost() *exit.Error {
	return exit.Errorf(exit.Broken, "the helper that supervises the MPS daemon (%s) was killed or does not answer", Control)
}

// raise keeps only the first failure.
func (s *Service) raise(failure *exit.Error) {
	select {
	case s.failed <- failure:
	default:
	}
}

func (s *Service) ask(ctx context.Context, r request, patience time.Duration) reply {
	answer := make(chan reply, 1)
	s.mu.Lock()
	s.waiting = append(s.waiting, answer)
	_ = s.socket.SetWriteDeadline(time.Now().Add(helperSlack))
	_ = json.NewEncoder(s.socket).Encode(r) // a failure shows as no answer
	s.mu.Unlock()
	select {
	case r := <-answer:
		return r
	case <-ctx.Done():
		return reply{}
	case <-s.gone:
	case <-time.After(patience + helperSlack):
	}
	return reply{Failure: helperLost()}
}

// Serve waits until a daemon serves each locale, and returns the folder through
// which each reaches it. devices holds, for each locale, the GPUs that its daemon
// sees, or "" if it needs none. Equal lists share a daemon, also across calls.
// If ctx ends first, it returns nothing.
func (s *Service) Serve(ctx context.Context, devices []string) (pipes []string, failure *exit.Error) {
	r := s.ask(ctx, request{Devices: devices}, startPatience)
	return r.Pipes, r.Failure
}

// Failed delivers the reason why the job cannot go on: its daemon has died, or
// one of its processes uses a GPU outside MPS.
func (s *Service) Failed() <-chan *exit.Error {
	if s == nil {
		return nil
	}
	return s.failed
}

// Release takes the GPU from those of the processes that the signal could kill,
// since one that dies with work in flight can hang or corrupt the others. The
// channel is closed when the signal may be sent, within seconds.
func (s *Service) Release(signal syscall.Signal, processes []proc.Process) <-chan struct{} {
	r := request{Signal: signal}
	for _, p := range processes {
		r.PIDs = append(r.PIDs, p.PID)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.ask(context.Background(), r, releasePatience)
	}()
	return done
}

// Close waits until the job's daemons, their servers and their folders are gone.
func (s *Service) Close() {
	if s == nil {
		return
	}
	defer s.socket.Close()
	if raw, err := s.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
	select {
	case <-s.gone:
	case <-time.After(quitPatience + helperSlack):
		_ = syscall.Kill(s.pid, syscall.SIGKILL) // its daemons go with it
	}
}
