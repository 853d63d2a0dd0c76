package supervise

import (
	"fmt"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/plan/hostlist"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// slowStart is how long a step of the start may take before the user is told.
const slowStart = 2 * time.Second

// startup is what is gathered before the first attempt. Unless the plan is made
// early, no locale starts until every node has answered.
type startup struct {
	answered int
	nodeOf   []int // nil until the plan is made
	// warnings wait for every node's answer, so that a job that cannot start
	// prints only the reason.
	warnings []string
	// heldFailure waits for an early plan. A bad request then always wins over
	// a missing program, whichever is found first.
	heldFailure *exit.Error
}

func (j *Job) begin() {
	j.do(SetTimer{slowStartTimer, slowStart})
	if j.config.PlanEarly {
		j.do(Plan{})
	}
}

func (j *Job) connected(node int) {
	if j.phase != starting {
		return
	}
	j.nodes.set(node, idle)
	j.nodes.all[node].silentTicks = 0 // the wait for it was not silence
	j.do(Prepare{node})
	if j.suspended {
		j.do(Send{Nodes: []int{node}, Messages: []wire.Message{&wire.Suspend{}}})
	}
	j.startIfPossible()
}

func (j *Job) unreachable(e Unreachable) {
	switch {
	case j.phase >= flushing:
	case e.Node == AnyNode:
		j.fail(exit.Errorf(exit.Broken, "%s: %v", j.awaitedHosts(), e.Err))
	default:
		j.fail(exit.Errorf(exit.Broken, "host %s: %v", j.host(e.Node), e.Err))
	}
}

func (j *Job) ready(node int, answer *wire.Ready) {
	if j.nodes.all[node].answer != nil {
		return
	}
	j.nodes.all[node].answer = answer
	if j.config.UnderScheduler {
		j.config.Hosts[node] = answer.Host
	}
	if j.start.answered++; !j.allAnswered() {
		return
	}
	if j.phase == starting && !j.config.PlanEarly {
		j.do(Plan{Answers: j.answers()})
	}
	j.warnOfPlan()
}

func (j *Job) allAnswered() bool { return j.start.answered == len(j.nodes.all) }

func (j *Job) answers() []*wire.Ready {
	answers := make([]*wire.Ready, len(j.nodes.all))
	for i := range answers {
		answers[i] = j.nodes.all[i].answer
	}
	return answers
}

func (j *Job) planned(e Planned) {
	switch {
	case j.phase != starting:
	case e.Err != nil:
		j.fail(e.Err)
	case j.start.heldFailure != nil:
		j.fail(j.start.heldFailure)
	case e.NodeOf == nil:
		j.endAttempt()
	default:
		j.start.nodeOf, j.start.warnings = e.NodeOf, e.Warnings
		j.warnOfPlan()
		j.startIfPossible()
	}
}

func (j *Job) failStart(cause *exit.Error) {
	if !j.config.PlanEarly || j.start.nodeOf != nil {
		j.fail(cause)
	} else if j.start.heldFailure == nil {
		j.start.heldFailure = cause
	}
}

func (j *Job) warnOfPlan() {
	if !j.allAnswered() {
		return
	}
	for _, warning := range j.start.warnings {
		j.do(Warn{warning})
	}
	j.start.warnings = nil
}

func (j *Job) startIfPossible() {
	if j.start.nodeOf == nil || j.nodes.counts[awaited] > 0 {
		return
	}
	j.startAttempt(0)
	if j.config.TimeLimit > 0 {
		j.do(SetTimer{timeLimitTimer, j.config.TimeLimit})
	}
}

func (j *Job) sayWhoIsAwaited() {
	switch {
	case j.phase > running || j.allAnswered() || j.start.heldFailure != nil:
	case j.config.HostsKnown:
		j.do(Warn{fmt.Sprintf("waiting for the agent on %s to answer (%s launcher)", j.awaitedHosts(), j.config.Transport)})
	default:
		j.do(Warn{fmt.Sprintf("waiting for Slurm to grant and start %d nodes", len(j.nodes.all))})
	}
}

func (j *Job) awaitedHosts() string {
	if !j.config.HostsKnown {
		return "Slurm"
	}
	return j.hostsWhere(func(n *node) bool { return n.answer == nil })
}

func (j *Job) hostsWhere(match func(*node) bool) string {
	var hosts []string
	for _, node := range j.nodes.where(match) {
		hosts = append(hosts, j.host(node))
	}
	return hostlist.Summary(hosts)
}
