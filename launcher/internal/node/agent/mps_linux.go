package agent

import (
	"context"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/node/mps"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// mpsHelper is the mode of the process that supervises MPS for an agent.
const mpsHelper = "mps"

// prepareMPS starts the helper. Whether a node can do without is for the plan to say.
func (s *shared) prepareMPS(m *wire.Prepare, p preparation) preparation {
	if !m.MPS || p.failure != nil {
		return p
	}
	env := environ.List(m.Env)
	control, err := mps.FindControl(env.Get("PATH"))
	if err != nil {
		p.ready.LacksMPS = err.Error()
		return p
	}
	// A scheduler may have set these on the node only.
	for _, key := range []string{contract.EnvMPSPipes, "SLURM_JOB_ID"} {
		if value := os.Getenv(key); value != "" && env.Get(key) == "" {
			env = env.With(key + "=" + value)
		}
	}
	dir, err := s.jobDir(env)
	if err == nil {
		p.mps, err = mps.Open([]string{wire.AgentFlag, mpsHelper}, control, env, dir, func(text string) { s.link.Send(&wire.Warning{Text: text}) })
	}
	if err != nil {
		p.failure = exit.Errorf(exit.Broken, "%v", err)
	}
	return p
}

// mpsClients is an attempt's locales as clients of MPS. It is nil for a job
// without MPS, and then holds nothing back.
type mpsClients struct {
	service *mps.Service
	attempt *attempt
	pipes   func() ([]string, *exit.Error) // by local ID; nil if the attempt was cancelled first
	cancel  context.CancelFunc

	releases map[release]<-chan struct{} // nil once over
}

type release struct {
	wave   *wave
	signal syscall.Signal
}

func newMPSClients(service *mps.Service, t *attempt) *mpsClients {
	if service == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &mpsClients{service: service, attempt: t, cancel: cancel, releases: map[release]<-chan struct{}{}}
	c.pipes = sync.OnceValues(func() ([]string, *exit.Error) {
		devices := make([]string, len(t.plan.Locales))
		for local, locale := range t.plan.Locales {
			devices[local] = locale.MPSDevices
		}
		return service.Serve(ctx, devices)
	})
	return c
}

// awaitDaemons holds a spawner back until no locale could miss its daemon.
func (c *mpsClients) awaitDaemons() *wire.Failure {
	if c == nil {
		return nil
	}
	if _, failure := c.pipes(); failure != nil {
		return &wire.Failure{Locale: wire.NoLocale, Code: failure.Code, Text: failure.Text}
	}
	return nil
}

// stopAwaiting is for an attempt that has been cancelled.
func (c *mpsClients) stopAwaiting() {
	if c != nil {
		c.cancel()
	}
}

// variables leads a locale to its daemon.
func (c *mpsClients) variables(local int) []string {
	if c == nil {
		return nil
	}
	if pipes, _ := c.pipes(); pipes[local] != "" {
		return []string{contract.EnvMPSPipes + "=" + pipes[local]}
	}
	return nil
}

// maySignal reports whether a wave's clients have given up the GPU, and has them
// do so if not. The time that this takes is not counted as grace.
func (c *mpsClients) maySignal(w *wave, signal syscall.Signal, members func() []proc.Process) bool {
	if c == nil {
		return true
	}
	key := release{w, signal}
	pending, begun := c.releases[key]
	if !begun {
		if processes := members(); len(processes) > 0 {
			pending = c.service.Release(signal, processes)
		}
		c.releases[key] = pending
	}
	if pending == nil {
		return true
	}
	if signal == syscall.SIGTERM {
		w.killAt = time.Now().Add(c.attempt.ending.grace + stepInterval)
	}
	select {
	case <-pending:
		c.releases[key] = nil
		return true
	default:
		return false
	}
}

// afterRelease calls send once a user's signal cannot kill a locale that holds the GPU.
func (c *mpsClients) afterRelease(signal syscall.Signal, send func()) {
	if c == nil {
		send()
		return
	}
	released := c.service.Release(signal, c.attempt.locales())
	go func() {
		<-released
		send()
	}()
}
