package supervise

import (
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// modelAgent keeps an agent's side of the protocol. Its messages are delayed at
// random, but stay in order.
type modelAgent struct {
	*simulation
	node int

	connected, dead, failed bool
	lastUp, lastDown        time.Duration
	attempt                 *modelAttempt
	owesOutput              bool // it has not got its Done through
}

type modelAttempt struct {
	store   *bootstrap.Node
	locales map[int]*modelLocale // those still running
	ids     []int
}

type modelLocale struct{ endless, ignoresTERM bool }

func (a *modelAgent) boot() {
	switch {
	case a.chance(60):
		a.feedAfter(a.moment(), Unreachable{Node: a.node, Err: errors.New("no route")})
	case a.config.UnderScheduler && a.chance(40): // it never comes
	default:
		a.after(a.moment(), func() {
			a.connected = true
			a.feed(Connected{a.node})
			a.scheduleMishaps()
		})
	}
}

func (a *modelAgent) scheduleMishaps() {
	if a.chance(25) {
		a.after(2*a.moment(), func() {
			if a.dead = true; a.chance(2) { // or else it only falls silent
				a.feedAfter(max(a.lastUp-a.now, 0)+a.latency(), Disconnected{Node: a.node, Err: io.EOF})
			}
		})
	}
	if a.chance(50) {
		a.after(2*a.moment(), func() { a.fail(&wire.Signalled{Signal: syscall.SIGTERM}) })
	}
	if a.chance(20) {
		pause := a.moment()
		a.after(pause, func() { a.send(&wire.Paused{Stopped: true}) })
		a.after(pause+1+a.moment(), func() { a.send(&wire.Paused{}) })
	}
}

func (a *modelAgent) send(messages ...wire.Message) {
	for _, m := range messages {
		if a.dead {
			return
		}
		a.lastUp = max(a.lastUp, a.now+a.latency())
		a.after(a.lastUp-a.now, func() {
			if _, isDone := m.(*wire.Done); isDone && !a.hungUp {
				a.owesOutput = false
			}
			a.feed(Received{Node: a.node, Message: m})
		})
	}
}

func (a *modelAgent) deliver(messages ...wire.Message) {
	if !a.connected {
		a.failf("a message goes to node %d, which has not connected", a.node)
	}
	for _, m := range messages {
		a.lastDown = max(a.lastDown, a.now+a.latency())
		a.after(a.lastDown-a.now, func() { a.handle(m) })
	}
}

func (a *modelAgent) handle(message wire.Message) {
	if a.dead {
		return
	}
	switch m := message.(type) {
	case *wire.Prepare:
		if a.chance(50) {
			a.fail(&wire.Failure{Locale: wire.NoLocale, Code: exit.NotFound, Text: "no program"})
		} else {
			a.send(&wire.Ready{Host: a.config.Hosts[a.node]})
		}
	case *wire.Start:
		a.start()
	case *wire.Terminate:
		a.terminate(m.Grace)
	case wire.Bootstrap:
		if a.attempt != nil {
			a.attempt.store.Handle(m)
		}
	}
}

func (a *modelAgent) fail(notice wire.Message) {
	a.failed = true
	a.send(notice)
	a.terminate(a.config.Grace)
}

func (a *modelAgent) start() {
	if a.failed {
		a.send(&wire.Quiet{}, &wire.Done{})
		return
	}
	t := &modelAttempt{locales: map[int]*modelLocale{}}
	for id, node := range a.nodeOf {
		if node == a.node {
			t.ids, t.locales[id] = append(t.ids, id), &modelLocale{ignoresTERM: a.chance(4)}
		}
	}
	t.store = bootstrap.NewNode(len(a.nodeOf), t.ids, a.send)
	a.attempt, a.owesOutput = t, true
	usesBarrier := len(a.nodeOf)%2 == 0
	for _, id := range t.ids {
		a.after(a.moment(), func() {
			switch {
			case t.locales[id] == nil:
			case usesBarrier && !a.chance(30):
				_ = t.store.Enter(id, wire.Fence{}, false, func(int) { a.after(a.moment(), func() { a.finishWork(t, id) }) })
			default:
				a.finishWork(t, id)
			}
		})
	}
}

func (a *modelAgent) finishWork(t *modelAttempt, id int) {
	if t.locales[id] == nil || a.dead {
		return
	}
	a.lastOutput = a.now
	a.unread = a.unread || a.readerIsStalled() && !a.hungUp
	const firstCode = 10 // each locale has its own, to tell whose the job's is
	switch a.random.IntN(50) {
	case 0, 1, 2, 3:
		a.exit(t, wire.Exited{Locale: id, Status: exitStatus(firstCode + id)})
	case 4:
		a.exit(t, wire.Exited{Locale: id, Status: exitStatus(exit.NotFound)})
	case 5:
		a.send(&wire.Failure{Locale: id, Code: a.random.IntN(2) * (3*firstCode + id), Text: "aborted"})
		a.exit(t, wire.Exited{Locale: id, Status: exitStatus(1)})
	case 6:
		a.exit(t, wire.Exited{Locale: id, Unfinalized: true})
	case 7, 8:
		t.locales[id].endless = true
	default:
		a.exit(t, wire.Exited{Locale: id})
	}
}

func exitStatus(code int) syscall.WaitStatus { return syscall.WaitStatus(code << 8) }

func (a *modelAgent) exit(t *modelAttempt, m wire.Exited) {
	if t.locales[m.Locale] == nil || a.dead {
		return
	}
	delete(t.locales, m.Locale)
	t.store.Exit(m.Locale)
	if a.send(&m); len(t.locales) > 0 {
		return
	}
	a.after(a.latency(), func() {
		a.send(&wire.Quiet{})
		done := func() {
			a.attempt = nil
			a.send(&wire.Done{})
		}
		if a.chance(2) { // it has more output than credit
			a.whenRead(done)
		} else {
			done()
		}
	})
}

func (a *modelAgent) terminate(grace time.Duration) {
	t := a.attempt
	if t == nil {
		return
	}
	for _, id := range t.ids {
		if locale := t.locales[id]; locale != nil && locale.ignoresTERM {
			a.after(grace, func() { a.exit(t, wire.Exited{Locale: id, Status: syscall.WaitStatus(syscall.SIGKILL)}) })
		} else if locale != nil {
			a.after(a.latency(), func() { a.exit(t, wire.Exited{Locale: id, Status: syscall.WaitStatus(syscall.SIGTERM)}) })
		}
	}
}

func (a *modelAgent) hasProcesses() bool { return a.attempt != nil && len(a.attempt.locales) > 0 }

func (a *modelAgent) hasEndlessLocale() bool {
	if a.attempt == nil || a.dead {
		return false
	}
	for _, locale := range a.attempt.locales {
		if locale.endless {
			return true
		}
	}
	return false
}
