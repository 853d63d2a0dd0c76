package mps

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/proc"
)

// How long the helper may take, and how much longer the agent waits for it.
const (
	startPatience   = 30 * time.Second
	releasePatience = 5 * time.Second
	quitPatience    = 5 * time.Second
	helperSlack     = 2 * time.Second
)

// request asks the helper to release clients for Signal, or else to serve Devices.
type request struct {
	Devices []string
	Signal  syscall.Signal
}

// reply answers the oldest open request, unless it is an Alarm.
type reply struct {
	Alarm    bool
	Failure  *exit.Error
	Pipes    []string
	Warnings []string
}

// Service is the agent's end of the helper. A nil one stands for a job without
// MPS, for which Failed, Release and Close do nothing.
type Service struct {
	pid    int
	socket *os.File
	failed chan *exit.Error
	gone   chan struct{}

	mu      sync.Mutex
	waiting []chan reply
}

// Open checks that the locales' environment has MPS and starts the helper, by
// running this executable with args, which must lead to [Main]. Its private
// folders go into parent.
func Open(args []string, env environ.List, parent string) (*Service, *exit.Error) {
	control, failure := proc.FindProgram(Control, env)
	if failure != nil {
		return nil, exit.Errorf(exit.Usage, "sharing a GPU at once needs %s, which comes with the NVIDIA driver, and it is not on PATH; install it, or use --gpu-share time without --gpu-memory", Control)
	}
	s := &Service{failed: make(chan *exit.Error, 1), gone: make(chan struct{})}
	if err := s.spawn(slices.Concat(args, []string{control, parent, strconv.Itoa(os.Getpid())}), env); err != nil {
		return nil, exit.Errorf(exit.Broken, "cannot start the helper that supervises MPS: %v", err)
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
		Env:   env.With("LD_PRELOAD", EnvThreadPercent, EnvMemoryLimit),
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
		if r.Alarm {
			s.raise(r.Failure)
			continue
		}
		s.mu.Lock()
		s.waiting[0] <- r
		s.waiting = s.waiting[1:]
		s.mu.Unlock()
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

func (s *Service) ask(r request, patience time.Duration) reply {
	answer := make(chan reply, 1)
	s.mu.Lock()
	s.waiting = append(s.waiting, answer)
	_ = json.NewEncoder(s.socket).Encode(r) // a failure shows as the helper's end
	s.mu.Unlock()
	select {
	case r := <-answer:
		return r
	case <-s.gone:
	case <-time.After(patience + helperSlack):
	}
	return reply{Failure: helperLost()}
}

// Serve waits until a daemon serves each locale, and returns the folder through
// which each reaches it. devices holds, for each locale, the GPUs that its daemon
// sees, or "" if it needs none. Equal lists share a daemon, also across calls.
func (s *Service) Serve(devices []string) (pipes, warnings []string, failure *exit.Error) {
	r := s.ask(request{Devices: devices}, startPatience)
	return r.Pipes, r.Warnings, r.Failure
}

// Failed delivers the reason why the job cannot go on: its daemon has died, or
// one of its processes uses a GPU outside MPS.
func (s *Service) Failed() <-chan *exit.Error {
	if s == nil {
		return nil
	}
	return s.failed
}

// Release takes the GPU from the job's processes that the signal could kill,
// since one that dies with work in flight can hang or corrupt the others. The
// channel delivers any warnings when the signal may be sent, within seconds.
func (s *Service) Release(signal syscall.Signal) <-chan []string {
	if s == nil {
		return nil
	}
	done := make(chan []string, 1)
	go func() { done <- s.ask(request{Signal: signal}, releasePatience).Warnings }()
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
