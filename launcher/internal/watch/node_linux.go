package watch

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/inspect"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/summary"
	"github.com/golaunch/golaunch/launcher/internal/terminal"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// NodeConfig is what a Node needs of its agent.
type NodeConfig struct {
	Watch   wire.Watching
	Locales []wire.Locale
	Env     environ.List // with the PATH on which to find tools
	Send    func(...wire.Message)
	// Waiting says what a locale waits for in PMI, or returns "".
	Waiting func(local int) string
}

// Node watches one attempt's locales on one node, which it knows by local ID.
// Any goroutine may use it.
type Node struct {
	NodeConfig
	oom   *summary.OOMCounter
	meter *summary.Meter // nil unless a summary is wanted
	pty   *terminal.Pty  // nil unless the interactive locale is here

	running context.Context // ends at Finish
	finish  context.CancelFunc
	tracing sync.Mutex // a process can have only one tracer

	killing atomic.Bool

	mu      sync.Mutex
	locales []locale
}

type locale struct {
	pid       int // 0 until it has started
	started   time.Time
	errorFile string
	ended     bool
}

// NewNode must be called before any locale starts.
func NewNode(config NodeConfig) (n *Node, err error) {
	n = &Node{NodeConfig: config, oom: summary.NewOOMCounter(), locales: make([]locale, len(config.Locales))}
	n.running, n.finish = context.WithCancel(context.Background())
	for local := range n.locales {
		if n.isInteractive(local) {
			if n.pty, err = terminal.OpenPty(n.Watch, n.Send); err != nil {
				return nil, err
			}
		}
	}
	if n.Watch.Summary {
		n.meter = summary.NewMeter()
	}
	return n, nil
}

func (n *Node) id(local int) int { return n.Locales[local].ID }

func (n *Node) isInteractive(local int) bool {
	return n.Watch.Interactive && n.Watch.InteractiveLocale == n.id(local)
}

// Terminal returns the descriptor that the interactive locale must have as its
// controlling terminal and standard streams. It stays the Node's.
func (n *Node) Terminal(local int) (fd int, isInteractive bool) {
	if !n.isInteractive(local) {
		return 0, false
	}
	return n.pty.Slave(), true
}

// Started notes a locale that was forked at a time, with an environment.
func (n *Node) Started(local, pid int, at time.Time, env environ.List) {
	if n.meter != nil {
		cpus, _ := topology.ParseCPUSet(n.Locales[local].CPUs)
		n.meter.Started(n.id(local), pid, cpus, at)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.locales[local] = locale{pid: pid, started: at, errorFile: env.Get(summary.ErrorFileVariable)}
}

// ReapOne stands in for proc.ReapOne. The agent must reap in no other way,
// or the summary would miss that child.
func (n *Node) ReapOne(status *syscall.WaitStatus) (pid int, err error) {
	if n.meter != nil {
		return n.meter.ReapOne(status)
	}
	return proc.ReapOne(status)
}

// Killing says that the agent sends KILL, which is then no sign of a lack of memory.
func (n *Node) Killing() { n.killing.Store(true) }

// Exited must be called before the launcher is told of a locale's end.
func (n *Node) Exited(local int, status syscall.WaitStatus) {
	n.mu.Lock()
	n.locales[local].ended = true
	l := n.locales[local]
	n.mu.Unlock()
	if n.meter != nil {
		n.Send(&wire.Usages{Locales: []wire.Usage{n.meter.Exited(n.id(local), status)}})
	}
	if n.isInteractive(local) {
		n.Send(&wire.TerminalClosed{})
	}
	code, _ := exit.Describe(status)
	if code == 0 {
		return
	}
	found := wire.Postmortem{Locale: n.id(local)}
	// By its code, so that a script counts whose child was killed.
	found.OutOfMemory = code == exit.BySignal(syscall.SIGKILL) && !n.killing.Load() && n.oom.Killed(l.pid, l.started)
	if l.errorFile != "" {
		traceback, written := summary.ReadTraceback(l.errorFile, l.started)
		found.Traceback, found.Raised = traceback, written.UnixNano()
	}
	if found.OutOfMemory || found.Traceback != "" {
		n.Send(&found)
	}
}

// Handle takes the launcher's message. It never blocks.
func (n *Node) Handle(m wire.Watch) {
	if request, isInspect := m.(*wire.Inspect); isInspect {
		go n.inspect(request)
	} else if n.pty != nil {
		n.pty.Handle(m)
	}
}

func (n *Node) inspect(request *wire.Inspect) {
	ctx, cancel := context.WithTimeout(n.running, inspect.StackTimeout)
	defer cancel()
	states := &wire.States{Serial: request.Serial}
	localeOfPID, localOf := map[int]int{}, map[int]int{}
	n.mu.Lock()
	for local, l := range n.locales {
		if l.ended {
			states.Locales = append(states.Locales, wire.State{Locale: n.id(local), PID: l.pid, State: inspect.Exited})
		} else if l.pid != 0 {
			localeOfPID[l.pid], localOf[n.id(local)] = n.id(local), local
		}
	}
	n.mu.Unlock()
	sightings := inspect.Look(localeOfPID)
	for _, s := range sightings {
		s.WaitingIn = cmp.Or(n.Waiting(localOf[s.Locale]), s.WaitingIn)
		states.Locales = append(states.Locales, s.State)
	}
	n.Send(states)
	if request.Stacks {
		n.tracing.Lock()
		defer n.tracing.Unlock()
		n.Send(&wire.Stacks{Serial: request.Serial, Locales: inspect.TakeStacks(ctx, sightings, n.Env)})
	}
}

// Finish sends what is left, once no process is. It waits for the launcher to
// take the interactive locale's output.
func (n *Node) Finish() {
	n.finish()
	if n.meter != nil {
		n.Send(&wire.Usages{Locales: n.meter.Finish()})
	}
	if n.pty != nil {
		n.pty.Close()
	}
}
