package agent

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// locales is the node's locale processes and the descriptors that lead to them.
type locales struct {
	conn    *wire.Conn
	program string
	args    []string
	env     environ.List
	plan    *wire.Start

	pumps []*pump // indexed by stream
	pmi   *pmiService
	stdin *stdinFeed

	spawning  bool // belongs to the agent's goroutine, like paused
	paused    bool
	result    chan *wire.Failure
	cancelled atomic.Bool
	gate      sync.RWMutex // read-held around each fork

	mu      sync.Mutex
	running map[int]int                // locale by pid
	early   map[int]syscall.WaitStatus // reaped before its spawner could note the pid; nil once no spawner is left
}

// startLocales begins to spawn. The outcome arrives on spawned.
func startLocales(conn *wire.Conn, program string, job *wire.Prepare, plan *wire.Start, env environ.List) (*locales, *exit.Error) {
	l := &locales{
		conn: conn, program: program, args: job.Args, env: env.With(contract.EnvTraceFD), plan: plan,
		spawning: true, result: make(chan *wire.Failure, 1),
		running: map[int]int{}, early: map[int]syscall.WaitStatus{},
	}
	spawned := make(chan struct{})
	streams := []wire.Stream{wire.Stdout, wire.Stderr}
	if plan.Trace {
		streams = append(streams, wire.Trace)
		l.env = l.env.With(contract.EnvTraceFD + "=" + strconv.Itoa(contract.TraceFD))
	}
	for _, stream := range streams {
		p, err := startPump(conn, stream, plan.Window, spawned)
		if err != nil {
			return nil, proc.StartError(program, err)
		}
		l.pumps = append(l.pumps, p)
	}
	var err error
	if l.pmi, err = startPMI(conn, plan, spawned); err != nil {
		return nil, proc.StartError(program, err)
	}
	if plan.FirstID == 0 && !plan.InheritStdin {
		l.stdin = newStdinFeed(conn)
	}
	go func() {
		failure := l.spawnAll()
		l.mu.Lock()
		l.early = nil
		l.mu.Unlock()
		close(spawned)
		l.result <- failure
	}()
	return l, nil
}

func (l *locales) spawned() <-chan *wire.Failure {
	if l == nil {
		return nil
	}
	return l.result
}

func (l *locales) handle(m wire.Message) {
	switch m := m.(type) {
	case *wire.Credit:
		if int(m.Stream) < len(l.pumps) {
			l.pumps[m.Stream].window.Add(m.Bytes)
		}
	case *wire.Chunk:
		if l.stdin != nil {
			l.stdin.chunks <- m
		}
	case *wire.Values:
		l.pmi.store(m.Pairs)
	case *wire.Barrier:
		l.pmi.release()
	}
}

func (l *locales) started(pid, locale int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if status, ended := l.early[pid]; ended {
		delete(l.early, pid)
		l.reportExits(&wire.Exited{Locale: locale, Status: status})
		return
	}
	l.running[pid] = locale
}

// reap reports the locales that have ended, and whether any child is left.
func (l *locales) reap() (childrenLeft bool) {
	var exits []wire.Message
	childrenLeft = proc.Reap(func(pid int, status syscall.WaitStatus) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if locale, ok := l.running[pid]; ok {
			delete(l.running, pid)
			exits = append(exits, &wire.Exited{Locale: locale, Status: status})
		} else if l.early != nil {
			l.early[pid] = status
		}
	})
	if len(exits) > 0 {
		l.reportExits(exits...)
	}
	return childrenLeft
}

func (l *locales) reportExits(exits ...wire.Message) {
	// An abort's code must arrive before the exit that follows it.
	l.pmi.catchUp()
	l.conn.Send(exits...)
}

func (l *locales) pids() []int {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.running))
}

// pause keeps further locales from starting while the job is stopped.
func (l *locales) pause() {
	if !l.paused {
		l.paused = true
		l.gate.Lock()
	}
}

func (l *locales) resume() {
	if l.paused {
		l.paused = false
		l.gate.Unlock()
	}
}

// cancel gives up the locales that have not started.
func (l *locales) cancel() {
	l.cancelled.Store(true)
	l.resume()
}

// drain sends the output that is still in the pipes.
func (l *locales) drain() {
	for _, p := range l.pumps {
		p.stop()
	}
	for _, p := range l.pumps {
		<-p.done
	}
}
