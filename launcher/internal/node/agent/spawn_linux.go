package agent

import (
	"cmp"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// spawn begins to start the locales, from several threads, since each fork
// blocks its thread until the child has called exec. The outcome arrives on
// spawned.
func (t *attempt) spawn() {
	t.spawning = true
	count := len(t.plan.Locales)
	proc.ReserveThreads(count)
	proc.ExpectDescriptors(count*(len(t.pumps)+1) + 64)
	var next, working atomic.Int64
	var firstFailure atomic.Pointer[wire.Failure]
	spawners := max(min(count, proc.Spawners()), 1)
	working.Store(int64(spawners))
	for range spawners {
		proc.GoOnOwnThread(func() {
			// The thread takes on each locale's binding for the child to inherit.
			// It ends only after the attempt, because its end kills its children.
			firstFailure.CompareAndSwap(nil, t.spawnSome(&next))
			if working.Add(-1) == 0 {
				t.mu.Lock()
				t.early = nil
				t.mu.Unlock()
				close(t.spawnOver)
				t.spawnResult <- firstFailure.Load()
				t.watchChildren()
			}
			<-t.closed
		})
	}
}

func (t *attempt) spawnSome(next *atomic.Int64) *wire.Failure {
	if failure := t.clients.awaitDaemons(); failure != nil {
		return failure
	}
	var bound string
	editor := environ.NewEditor(t.env)
	for !t.cancelled.Load() {
		local := int(next.Add(1)) - 1
		if local >= len(t.plan.Locales) {
			break
		}
		failure := bind(&t.plan.Locales[local], &bound)
		if failure == nil {
			failure = t.spawnOne(local, editor)
		}
		if failure != nil {
			t.cancelled.Store(true)
			return &wire.Failure{Locale: t.plan.Locales[local].ID, Code: failure.Code, Text: failure.Text}
		}
	}
	return nil
}

// bind gives the calling thread the locale's binding, unless it has it already.
func bind(locale *wire.Locale, bound *string) *exit.Error {
	if *bound == locale.CPUs {
		return nil
	}
	cpus, err := topology.ParseCPUSet(locale.CPUs)
	if err == nil {
		err = proc.Bind(cpus, locale.Memory)
	}
	if err != nil {
		return exit.Errorf(exit.Broken, "%v", err)
	}
	*bound = locale.CPUs
	return nil
}

func (t *attempt) spawnOne(local int, editor *environ.Editor) *exit.Error {
	locale, command := &t.plan.Locales[local], t.commands[local]
	var child childFiles
	defer child.close()
	if err := t.connect(local, &child); err != nil {
		return proc.StartError(command.Path, err)
	}
	var room [64]string
	changes := append(append(room[:0], locale.Env...), t.clients.variables(local)...)
	if t.pmi != nil {
		changes = append(changes, t.pmi.Env()...)
	}
	if key := t.plan.FileVariable; key != "" {
		dir, err := t.ownDir()
		if err != nil {
			return exit.Errorf(exit.Broken, "%v", err)
		}
		changes = append(changes, key+"="+dir+"/locale-"+strconv.Itoa(locale.ID)+".json")
	}
	// A group of its own keeps a script's `kill 0` to itself. With a terminal, it needs a session.
	_, interactive := t.monitor.Terminal(local)
	system := &syscall.SysProcAttr{Setpgid: !interactive, Setsid: interactive, Setctty: interactive, Pdeathsig: syscall.SIGKILL}
	env := editor.With(changes...)

	t.gate.RLock()
	defer t.gate.RUnlock()
	forked := time.Now()
	pid, err := syscall.ForkExec(command.Path, command.Args, &syscall.ProcAttr{Dir: t.programs[locale.Program].Dir, Env: env, Files: child, Sys: system})
	if err != nil {
		return proc.StartError(command.Path, err)
	}
	if t.plan.ReportBound {
		t.reportBound(locale.ID, pid)
	}
	t.monitor.Started(local, pid, forked, env)
	t.started(pid, local)
	return nil
}

// childFiles is a child's descriptors, in order.
type childFiles []uintptr

func (c *childFiles) add(fd int, err error) error {
	if err == nil {
		*c = append(*c, uintptr(fd))
	}
	return err
}

func (c *childFiles) close() {
	for _, fd := range *c {
		_ = unix.Close(int(fd))
	}
}

func (t *attempt) connect(local int, child *childFiles) error {
	id := t.plan.Locales[local].ID
	err := cmp.Or(t.connectStandardStreams(local, child), child.add(t.openPMI(local)))
	if err == nil && t.plan.Trace {
		err = child.add(t.pumps[wire.Trace].open(id))
	}
	return err
}

func (t *attempt) connectStandardStreams(local int, child *childFiles) error {
	if terminal, interactive := t.monitor.Terminal(local); interactive {
		addTerminal := func() error { return child.add(unix.FcntlInt(uintptr(terminal), unix.F_DUPFD_CLOEXEC, 3)) }
		return cmp.Or(addTerminal(), addTerminal(), addTerminal())
	}
	id := t.plan.Locales[local].ID
	return cmp.Or(child.add(t.openStdin(id)), child.add(t.pumps[wire.Stdout].open(id)), child.add(t.pumps[wire.Stderr].open(id)))
}

func (t *attempt) openStdin(id int) (int, error) {
	switch {
	case id != 0 || t.plan.Monitoring.Interactive:
		return unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	case t.plan.InheritStdin:
		return unix.FcntlInt(uintptr(unix.Stdin), unix.F_DUPFD_CLOEXEC, 3)
	}
	return unix.FcntlInt(uintptr(t.stdin.readEnd), unix.F_DUPFD_CLOEXEC, 3)
}

func (t *attempt) openPMI(local int) (int, error) {
	const leftClosed = -1
	if t.pmi == nil {
		return leftClosed, nil
	}
	return t.pmi.Open(local)
}

func (t *attempt) reportBound(id, pid int) {
	cpus, err := proc.CPUs(pid)
	if err != nil {
		// It has already gone. It had this thread's binding.
		cpus, _ = proc.CPUs(0)
	}
	t.link.Send(&wire.Bound{Locale: id, PID: pid, CPUs: cpus.String(), Memory: proc.MemoryPolicy()})
}
