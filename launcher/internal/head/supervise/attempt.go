package supervise

import (
	"fmt"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/head/hub"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// LocaleState is what has become of a locale in one attempt.
type LocaleState int

// The states. Every locale leaves Running before the attempt is over.
const (
	Running    LocaleState = iota // its node has been told to start it
	Exited                        // its end has been reported
	NotStarted                    // its node ended the attempt without it
	Lost                          // its node was given up
)

// Locale is the record of one locale.
type Locale struct {
	Node  int
	State LocaleState
	Exit  *wire.Exited // nil unless it has Exited
}

// attempt is one run of all the locales.
type attempt struct {
	number  int
	locales []Locale
	onNode  [][]int // the locales of each node
	running int
	hub     *hub.Hub
	// unfinalized is the first MPI rank that left without finalizing, if any.
	unfinalized *wire.Exited
}

func (j *Job) startAttempt(number int) {
	nodeOf := j.start.nodeOf
	j.attempt = attempt{
		number: number, locales: make([]Locale, len(nodeOf)), onNode: make([][]int, len(j.nodes.all)),
		running: len(nodeOf), hub: hub.New(nodeOf, len(j.nodes.all)),
	}
	for id, node := range nodeOf {
		j.attempt.locales[id].Node = node
		j.attempt.onNode[node] = append(j.attempt.onNode[node], id)
	}
	for node := range j.nodes.all {
		j.nodes.set(node, busy)
	}
	j.phase = running
	j.do(Start{Attempt: number, Last: number == j.config.MaxRestarts})
	j.armHangTimer()
}

// settle gives a state to a node's locales that have not exited, and returns
// how many they are.
func (a *attempt) settle(node int, state LocaleState) (count int) {
	for _, id := range a.onNode[node] {
		if locale := &a.locales[id]; locale.State == Running {
			locale.State = state
			count++
		}
	}
	a.running -= count
	return count
}

func (j *Job) exited(node int, m *wire.Exited) {
	a := &j.attempt
	if m.Locale < 0 || m.Locale >= len(a.locales) || a.locales[m.Locale] != (Locale{Node: node}) {
		j.fail(exit.Errorf(exit.Broken, "the agent on %s reported the end of locale %d, which was not running there", j.host(node), m.Locale))
		return
	}
	a.locales[m.Locale].State, a.locales[m.Locale].Exit = Exited, m
	a.running--
	if j.phase == running {
		a.hub.Exit(m.Locale)
		j.judgeExit(m)
	}
}

func (j *Job) bootstrap(node int, m wire.Bootstrap) {
	if j.attempt.hub == nil {
		return
	}
	// Also while ending: locales may meet in a barrier to save their state.
	for _, delivery := range j.attempt.hub.Handle(node, m) {
		j.do(Send{Nodes: delivery.Nodes, Messages: delivery.Messages})
	}
	j.checkFences()
}

// endAttempt has the agents end whatever is still running.
func (j *Job) endAttempt() {
	if j.phase < ending {
		j.phase = ending
		j.terminate(&wire.Terminate{Grace: j.config.Grace, Linger: !j.verdict.interrupted})
	}
}

func (j *Job) terminate(m *wire.Terminate) {
	if nodes := j.nodes.where(func(n *node) bool { return n.state == busy }); len(nodes) > 0 && j.phase < flushing {
		j.do(Send{Nodes: nodes, Messages: []wire.Message{m}})
	}
}

// restart begins the next attempt. No process of the last one is left anywhere.
func (j *Job) restart() {
	for _, n := range j.nodes.all {
		if n.fault != nil {
			j.fail(n.fault)
			j.flush()
			return
		}
	}
	next := j.attempt.number + 1
	j.do(EndAttempt{})
	j.report()
	j.do(Warn{fmt.Sprintf("starting all locales again: restart %d of %d", next, j.config.MaxRestarts)})
	j.verdict.cause, j.verdict.restartable = nil, false
	j.startAttempt(next)
}

func (j *Job) describeLocale(id int) string {
	return fmt.Sprintf("locale %d on %s", id, j.host(j.attempt.locales[id].Node))
}
