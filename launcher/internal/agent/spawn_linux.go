package agent

import (
	"cmp"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// spawnAll starts the locales from several threads, since each fork blocks its
// thread until the child has called exec.
func (l *locales) spawnAll() *wire.Failure {
	count := len(l.plan.Locales)
	spawners := min(count, proc.Spawners())
	results := make(chan *wire.Failure)
	var next atomic.Int64
	proc.ReserveThreads(count)
	proc.ExpectDescriptors(count*(len(l.pumps)+1) + 64)
	for range spawners {
		go func() {
			// The thread takes on each locale's binding for the child to
			// inherit. It never ends, because that would kill its children.
			runtime.LockOSThread()
			results <- l.spawnSome(&next)
			select {}
		}()
	}
	var first *wire.Failure
	for range spawners {
		first = cmp.Or(first, <-results)
	}
	return first
}

func (l *locales) spawnSome(next *atomic.Int64) *wire.Failure {
	var bound string
	for !l.cancelled.Load() {
		local := int(next.Add(1)) - 1
		if local >= len(l.plan.Locales) {
			break
		}
		failure := bind(&l.plan.Locales[local], &bound)
		if failure == nil {
			failure = l.spawn(local)
		}
		if failure != nil {
			l.cancelled.Store(true)
			return &wire.Failure{Locale: l.plan.FirstID + local, Code: failure.Code, Text: failure.Text}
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

func (l *locales) spawn(local int) *exit.Error {
	var child childFiles
	defer child.close()
	if err := l.connect(local, &child); err != nil {
		return proc.StartError(l.program, err)
	}

	l.gate.RLock()
	defer l.gate.RUnlock()
	pid, err := syscall.ForkExec(l.program, l.args, &syscall.ProcAttr{
		Env:   l.env.With(l.plan.Locales[local].Env...),
		Files: child,
		// A group of its own keeps a script's `kill 0` to itself.
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return proc.StartError(l.program, err)
	}
	id := l.plan.FirstID + local
	if l.plan.ReportBound {
		l.reportBound(id, pid)
	}
	l.started(pid, id)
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

func (l *locales) connect(local int, child *childFiles) error {
	id := l.plan.FirstID + local
	if err := child.add(l.openStdin(id)); err != nil {
		return err
	}
	for _, p := range l.pumps[:wire.Trace] {
		if err := child.add(p.open(id)); err != nil {
			return err
		}
	}
	if err := child.add(l.pmi.open(local)); err != nil || !l.plan.Trace {
		return err
	}
	return child.add(l.pumps[wire.Trace].open(id))
}

func (l *locales) openStdin(id int) (int, error) {
	switch {
	case id != 0:
		return unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	case l.plan.InheritStdin:
		return unix.FcntlInt(uintptr(unix.Stdin), unix.F_DUPFD_CLOEXEC, 3)
	}
	return l.stdin.open()
}

func (l *locales) reportBound(id, pid int) {
	cpus, err := proc.CPUs(pid)
	if err != nil {
		// It has already gone. It had this thread's binding.
		cpus, _ = proc.CPUs(0)
	}
	l.conn.Send(&wire.Bound{Locale: id, PID: pid, CPUs: cpus.String(), Memory: proc.MemoryPolicy()})
}
