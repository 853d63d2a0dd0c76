package mps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
)

// helper is the process that a Service talks to.
type helper struct {
	control string // the path of Control
	parent  string // of the daemons' folders
	agent   int    // the process below which the job runs

	daemons    []*daemon
	site       *daemon // if set, the only one
	monitoring bool    // for processes outside MPS

	sending sync.Mutex
}

// Main runs the helper, given the arguments that Open added.
func Main(args []string) error {
	if len(args) != 3 {
		return errors.New("the MPS helper is for golaunch's own use")
	}
	agent, err := strconv.Atoi(args[2])
	if err = errors.Join(err, proc.AdoptOrphans()); err != nil {
		return err
	}
	surviveSignals()
	h := &helper{control: args[0], parent: args[1], agent: agent}
	defer h.stop()

	agentGone, hangUp := context.WithCancel(context.Background())
	requests := make(chan request, 16)
	go func() {
		defer close(requests)
		defer hangUp()
		for in := json.NewDecoder(os.Stdin); ; {
			var r request
			if in.Decode(&r) != nil {
				return
			}
			requests <- r
		}
	}()
	for r := range requests {
		if r.Signal != 0 {
			h.release(agentGone, r.Signal, r.PIDs)
			h.send(reply{})
		} else {
			h.send(h.serve(agentGone, r.Devices))
		}
	}
	return nil
}

// surviveSignals leaves it to the agent to end the job in order. Slurm signals
// all of a job's processes, so there the daemon inherits their being ignored.
func surviveSignals() {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	if os.Getenv("SLURM_JOB_ID") != "" {
		signal.Ignore(signals...)
	} else {
		signal.Notify(make(chan os.Signal, 1), signals...)
	}
}

func (h *helper) send(r reply) {
	h.sending.Lock()
	defer h.sending.Unlock()
	_ = json.NewEncoder(os.Stdin).Encode(r) // the socket goes both ways, and its end shows there
}

func (h *helper) alarm(format string, args ...any) {
	h.send(reply{Unasked: true, Failure: exit.Errorf(exit.Broken, format, args...)})
}

func (h *helper) warn(format string, args ...any) {
	h.send(reply{Unasked: true, Warning: fmt.Sprintf(format, args...)})
}

func (h *helper) serve(ctx context.Context, devices []string) (r reply) {
	r.Pipes = make([]string, len(devices))
	if !slices.ContainsFunc(devices, func(list string) bool { return list != "" }) {
		return r
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if len(h.daemons) == 0 {
		if h.site = findSiteDaemon(ctx, h.control); h.site != nil {
			h.daemons = []*daemon{h.site}
			go h.watchSiteDaemon()
		} else if named := os.Getenv(contract.EnvMPSPipes); named != "" {
			h.warn("no MPS daemon of yours or root's answers in %s=%s, so the job runs its own", contract.EnvMPSPipes, named)
		}
	}
	known := len(h.daemons)
	for i, list := range devices {
		if list == "" {
			continue
		}
		d, failure := h.daemonFor(list)
		if failure != nil {
			return reply{Failure: failure}
		}
		r.Pipes[i] = d.pipes
	}
	for _, d := range h.daemons[known:] {
		if err := d.awaitReady(ctx); err != nil {
			return reply{Failure: exit.Errorf(exit.Broken, "the MPS daemon (%s) did not start: %v; without MPS, use --gpu-share time", Control, err)}
		}
		go func() {
			<-d.ended
			h.alarm("the MPS daemon (%s) %s", Control, d.epitaph())
		}()
	}
	if !h.monitoring {
		h.monitoring = true
		go h.watchForOutsiders(slices.Clone(h.daemons))
	}
	return r
}

func (h *helper) daemonFor(devices string) (*daemon, *exit.Error) {
	for _, d := range h.daemons {
		if d == h.site || d.devices == devices {
			return d, nil
		}
	}
	d, failure := startDaemon(h.control, h.parent, devices)
	if failure == nil {
		h.daemons = append(h.daemons, d)
	}
	return d, failure
}

// stop ends what this job started. A server outlives its daemon's death, so it
// is looked for too.
func (h *helper) stop() {
	if h.site != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), quitPatience)
	defer cancel()
	var quitting sync.WaitGroup
	for _, d := range h.daemons {
		quitting.Go(func() { d.quit(ctx) })
	}
	quitting.Wait()
	proc.KillDescendants()
	for _, d := range h.daemons {
		_ = os.RemoveAll(d.pipes) // the job's own folder is removed in any case
	}
}
