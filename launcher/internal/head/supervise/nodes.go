package supervise

import (
	"cmp"
	"errors"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

type nodeState int

const (
	awaited  nodeState = iota // its agent has not connected
	idle                      // it runs no attempt, or is done with this one
	busy                      // it may have processes
	draining                  // it has none, but may have output
	lost
	numNodeStates
)

type node struct {
	state       nodeState
	answer      *wire.Ready
	silentTicks int
	paused      bool
	// fault is the node's first failure as a whole. It rules out a restart.
	fault *exit.Error
}

// nodes keeps counts beside the records, so that no event has to look at all.
type nodes struct {
	all    []node
	counts [numNodeStates]int
	paused int
}

func newNodes(count int) nodes {
	n := nodes{all: make([]node, count)}
	n.counts[awaited] = count
	return n
}

func (n *nodes) set(node int, state nodeState) {
	n.counts[n.all[node].state]--
	n.all[node].state = state
	n.counts[state]++
}

func (n *nodes) withProcesses() int { return n.counts[busy] }

func (n *nodes) withOutput() int { return n.counts[busy] + n.counts[draining] }

func (n *nodes) where(match func(*node) bool) []int {
	var found []int
	for i := range n.all {
		if match(&n.all[i]) {
			found = append(found, i)
		}
	}
	return found
}

// stragglerTimeouts is how many node timeouts a scheduler's last agent may take
// to connect after its first.
const stragglerTimeouts = 3

func (j *Job) tick(heard []bool) {
	if j.phase >= flushing {
		return
	}
	// A scheduler starts all agents together, once the job has left its queue.
	agentsAreDue := j.config.UnderScheduler && j.nodes.counts[awaited] < len(j.nodes.all)
	for i := range j.nodes.all {
		n := &j.nodes.all[i]
		switch {
		case n.state == lost || n.state == awaited && !agentsAreDue:
		case n.state == awaited:
			if n.silentTicks++; n.silentTicks == stragglerTimeouts*j.config.SilentTicks {
				j.fail(exit.Errorf(exit.Broken, "no agent connected from %s; check the node and its network, or raise --node-timeout", j.host(i)))
			}
		case heard[i]:
			n.silentTicks = 0
		default:
			if n.silentTicks++; n.silentTicks >= j.config.SilentTicks {
				j.lose(i, exit.Errorf(exit.Broken, "host %s has been silent for %v or more; check the node and its network, or raise --node-timeout", j.host(i), j.config.NodeTimeout))
			}
		}
	}
}

func (j *Job) disconnected(e Disconnected) {
	if j.phase < flushing && j.nodes.all[e.Node].state != lost {
		j.lose(e.Node, exit.Errorf(exit.Broken, "lost the agent on %s: %v", j.host(e.Node), e.Err))
	}
}

// lose gives up on a node.
func (j *Job) lose(node int, cause *exit.Error) {
	if j.nodes.all[node].state != idle {
		j.verdict.outputCut = true
		j.attempt.settle(node, Lost)
		// Its output is lost with it, which is news unless it is why the job ends.
		if blamed := errors.Is(j.verdict.cause, j.nodes.all[node].fault); j.isEnding() && !blamed && !j.verdict.toldOfLostNode {
			j.note(cause.Text, wire.NoLocale)
		}
		j.verdict.toldOfLostNode = true
	}
	j.finish.unclean = true
	j.nodeFailed(node, cause)
	j.paused(node, false)
	j.nodes.set(node, lost)
}

// nodeFailed ends the job for a fault of a node as a whole, unless the node's
// work is done. Then the fault only rules out a restart.
func (j *Job) nodeFailed(node int, cause *exit.Error) {
	n := &j.nodes.all[node]
	n.fault = cmp.Or(n.fault, cause)
	if j.phase == starting {
		j.failStart(cause)
	} else if n.state != idle {
		j.fail(cause)
	}
}

func (j *Job) paused(node int, stopped bool) {
	n := &j.nodes.all[node]
	if n.paused == stopped {
		return
	}
	if n.paused = stopped; stopped {
		j.nodes.paused++
	} else {
		j.nodes.paused--
		j.armHangTimer()
	}
}

func (j *Job) quiet(node int, survivors string) {
	if j.nodes.all[node].state != busy {
		return
	}
	j.nodes.set(node, draining)
	if survivors != "" {
		j.attempt.settle(node, Lost)
		j.failAloud(exit.Errorf(exit.Broken, "host %s: %s", j.host(node), survivors))
	}
	// An agent says why it leaves locales out, so a cause has normally come first.
	if missing := j.attempt.settle(node, NotStarted); missing > 0 && j.phase == running {
		j.fail(exit.Errorf(exit.Broken, "the agent on %s finished without running %d of its locales", j.host(node), missing))
	}
}

func (j *Job) done(node int) {
	if j.nodes.all[node].state == draining {
		j.nodes.set(node, idle)
	}
}
