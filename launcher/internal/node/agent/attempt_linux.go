package agent

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap/server"
	"github.com/golaunch/golaunch/launcher/internal/node/observer"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// attempt is one run of the node's locales, with the descriptors that lead to
// them. Its methods do nothing for a nil attempt, where the agent may have none.
type attempt struct {
	*shared
	programs []wire.Program
	commands []proc.Command // by local ID
	env      environ.List
	plan     *wire.Start

	ownDir  func() (string, error) // makes the attempt's folder on first use
	pumps   []*pump                // by stream
	pmi     *server.Server         // nil if none is offered
	clients *mpsClients
	monitor *observer.Observer

	// These belong to the agent's goroutine.
	spawning, paused, quiet bool
	ending                  *ending // nil until it is told to end

	spawnResult chan *wire.Failure
	spawnOver   chan struct{}
	childEnds   chan chan<- struct{}
	outputSent  chan struct{}
	closed      chan struct{}
	cancelled   atomic.Bool
	gate        sync.RWMutex // read-held around each fork

	mu      sync.Mutex
	running map[int]int // local ID by pid
	exited  map[int]int // likewise
	// early holds those reaped before their spawner could note the pid. It is
	// nil once no spawner is left.
	early map[int]syscall.WaitStatus
}

func newAttempt(s *shared, job *wire.Prepare, commands []proc.Command, plan *wire.Start) (*attempt, *exit.Error) {
	t := &attempt{
		shared: s, programs: job.Programs, env: environ.List(job.Env).With(plan.Env...), plan: plan,
		spawnResult: make(chan *wire.Failure, 1), spawnOver: make(chan struct{}), childEnds: make(chan chan<- struct{}), outputSent: make(chan struct{}), closed: make(chan struct{}),
		running: map[int]int{}, exited: map[int]int{}, early: map[int]syscall.WaitStatus{},
	}
	t.ownDir = sync.OnceValues(t.makeTempDir)
	t.clients = newMPSClients(s.mps, t)
	for _, locale := range plan.Locales {
		command, failure := commands[locale.Program], (*exit.Error)(nil)
		if len(locale.Under) > 0 {
			if command, failure = underTool(locale.Under, command, job.Programs[locale.Program]); failure != nil {
				return nil, failure
			}
		}
		t.commands = append(t.commands, command)
	}
	if err := t.openServices(); err != nil {
		return nil, proc.StartError(commands[0].Path, err)
	}
	if failure := t.startMonitoring(); failure != nil {
		return nil, failure
	}
	return t, nil
}

func (t *attempt) openServices() (err error) {
	if err := t.openStreams(t.plan); err != nil {
		return err
	}
	streams := []wire.Stream{wire.Stdout, wire.Stderr}
	if t.plan.Trace {
		streams = append(streams, wire.Trace)
	}
	for _, stream := range streams {
		p, err := startPump(t.link.Conn, stream, t.windows[stream], t.spawnOver)
		if err != nil {
			return err
		}
		t.pumps = append(t.pumps, p)
	}
	if t.plan.PMI {
		t.pmi, err = server.Start(server.Config{
			Job: t.plan.Job.Unpack(), Node: t.plan.Node, Locales: t.plan.Locales,
			Topology: probeCores, TempDir: t.ownDir, RemoveLater: t.cleanup.Add,
			Send: t.link.Send, Spawned: t.spawnOver,
		})
	}
	return err
}

// probeCores hides the GPUs, whose driver is slow to ask.
func probeCores() (*topology.Node, error) {
	node, _, err := topology.Probe(context.Background(), topology.ProbeOptions{Getenv: func(key string) (string, bool) {
		return "", key == "CUDA_VISIBLE_DEVICES"
	}})
	return node, err
}

func (t *attempt) makeTempDir() (string, error) {
	parent, err := t.jobDir(t.env)
	if err != nil {
		return "", err
	}
	dir := parent + "/attempt"
	t.cleanup.Add(dir)
	return dir, os.Mkdir(dir, 0o700)
}

func (t *attempt) spawned() <-chan *wire.Failure {
	if t == nil {
		return nil
	}
	return t.spawnResult
}

// childEnded delivers a channel to close once the children have been reaped.
func (t *attempt) childEnded() <-chan chan<- struct{} {
	if t == nil || t.quiet {
		return nil
	}
	return t.childEnds
}

// watchChildren runs on a spawner's thread, which would otherwise be idle, until
// the attempt is closed.
func (t *attempt) watchChildren() {
	for {
		_ = unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		reaped := make(chan struct{})
		select {
		case t.childEnds <- reaped:
			<-reaped
		case <-t.closed:
			return
		}
	}
}

func (t *attempt) drained() <-chan struct{} {
	if t == nil {
		return nil
	}
	return t.outputSent
}

func (t *attempt) started(pid, local int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if status, ended := t.early[pid]; ended {
		delete(t.early, pid)
		t.link.Send(t.noteExit(pid, local, status))
		return
	}
	t.running[pid] = local
}

// reap reports the locales that have ended, and whether any child is left.
func (t *attempt) reap() (childrenLeft bool) {
	var exits []wire.Message
	childrenLeft = proc.ReapWith(t.monitor.ReapOne, func(pid int, status syscall.WaitStatus) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if local, ok := t.running[pid]; ok {
			delete(t.running, pid)
			exits = append(exits, t.noteExit(pid, local, status))
		} else if t.early != nil {
			t.early[pid] = status
		}
	})
	if len(exits) > 0 {
		t.link.Send(exits...)
	}
	return childrenLeft
}

// noteExit first serves what the locale had sent, so that an abort's code
// reaches the launcher before the exit that follows it.
func (t *attempt) noteExit(pid, local int, status syscall.WaitStatus) *wire.Exited {
	t.exited[pid] = local
	t.monitor.Exited(local, status)
	code, _ := exit.Describe(status)
	return &wire.Exited{Locale: t.plan.Locales[local].ID, Status: status, Unfinalized: t.pmi != nil && t.pmi.Exited(local, code)}
}

// locales lists the running locales from memory, so that they are reached even
// where /proc is hidden or is another namespace's.
func (t *attempt) locales() []proc.Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []proc.Process
	for pid := range t.running {
		all = append(all, proc.Process{PID: pid, Group: pid})
	}
	return all
}

func (t *attempt) processes() []proc.Process { return append(t.locales(), proc.Descendants()...) }

// forward signals the locales alone: USR1 would kill their helpers.
func (t *attempt) forward(signals ...syscall.Signal) {
	if t == nil {
		return
	}
	for _, signal := range signals {
		t.clients.afterRelease(signal, func() {
			for _, locale := range t.locales() {
				_ = syscall.Kill(locale.PID, signal)
			}
		})
	}
}

// suspend also keeps further locales from starting.
func (t *attempt) suspend() {
	if t == nil {
		return
	}
	if !t.paused {
		t.paused = true
		t.gate.Lock()
	}
	proc.SignalAll(t.processes, syscall.SIGSTOP)
}

func (t *attempt) resume() {
	if t != nil {
		proc.Signal(t.processes(), syscall.SIGCONT)
		t.openGate()
	}
}

func (t *attempt) openGate() {
	if t.paused {
		t.paused = false
		t.gate.Unlock()
	}
}

// beQuiet says that no process is left, or which could not be ended, and sends
// the output that is still in the pipes.
func (t *attempt) beQuiet(survivors string) {
	t.quiet = true
	t.link.Send(&wire.Quiet{Survivors: survivors})
	for _, p := range t.pumps {
		p.stop()
	}
	go func() {
		defer close(t.outputSent)
		t.monitor.Finish()
		for _, p := range t.pumps {
			<-p.done
		}
	}()
}

// close frees what the attempt holds, unless the agent's exit soon will.
func (t *attempt) close() {
	if t.plan.Last {
		return
	}
	close(t.closed)
	if t.pmi != nil {
		t.pmi.Close()
	}
	for _, p := range t.pumps {
		p.close()
	}
	t.clearAttempt()
}
