package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// prepare finds what could keep this node from starting, while nothing has
// started on any node.
func (a *agent) prepare(m *wire.Prepare) {
	a.job = m
	a.ticker.Reset(m.Timeout / wire.PingsPerTimeout)
	if failure := a.findProgram(); failure != nil {
		a.fail(failure)
		return
	}
	answer := func() {
		if ready, err := describeNode(m); err != nil {
			a.conn.Send(&wire.Failure{Locale: wire.NoLocale, Code: exit.Broken, Text: err.Error()})
		} else {
			a.conn.Send(ready)
		}
	}
	if m.Probe {
		go answer() // a sick driver can be slow, and pings must go on
	} else {
		answer()
	}
}

func (a *agent) findProgram() *exit.Error {
	if len(a.job.Args) == 0 {
		return nil
	}
	if a.job.Dir != "" {
		if err := os.Chdir(a.job.Dir); err != nil {
			return exit.Errorf(exit.Usage, "cannot enter directory %q: %v; name one that exists there with --chdir", a.job.Dir, errors.Unwrap(err))
		}
	}
	var failure *exit.Error
	a.program, failure = proc.FindProgram(a.job.Args[0], a.job.Env)
	return failure
}

func describeNode(m *wire.Prepare) (*wire.Ready, error) {
	ready := &wire.Ready{Host: os.Getenv("SLURMD_NODENAME")}
	if ready.Host == "" {
		ready.Host, _ = os.Hostname()
	}
	if m.Probe {
		node, warnings, err := topology.Probe(context.Background(), topology.ProbeOptions{Getenv: os.LookupEnv, Describe: m.Describe})
		if err != nil {
			return nil, err
		}
		saved, err := json.Marshal(node)
		if err != nil {
			return nil, err
		}
		ready.Topology, ready.Warnings = string(saved), warnings
	}
	if m.FindPort {
		listener, err := net.Listen("tcp", ":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ready.Port = listener.Addr().(*net.TCPAddr).Port
	}
	return ready, nil
}

// localeBase is the environment that the node's locales share: the launcher's,
// except for what Slurm says about this node. What it says about tasks is about
// agents, and is left out.
func localeBase(mode string, job *wire.Prepare) environ.List {
	if mode != Slurm {
		return job.Env
	}
	ofNode := environ.List(os.Environ()).Where(func(key string) bool {
		aboutTasks := strings.Contains(key, "TASK") || strings.Contains(key, "CPU_BIND") || key == "SLURM_GTIDS" || key == "SLURM_EXTERNAL_LAUNCHER"
		return strings.HasPrefix(key, "SLURM") && !aboutTasks || slices.Contains(environ.DeviceLists(), key)
	})
	return environ.List(job.Env).With(append(environ.DeviceLists(), ofNode...)...)
}
