package supervise

import (
	"cmp"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/plan/hostlist"
	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// pool is the nodes, and their partitions.
type pool struct {
	*step
	hosts []string
	nodes []node

	// The counts save each event from looking at every node.
	awaited, answered, paused int
	// fault is the first failure of a node as a whole. No run starts after it.
	fault   *exit.Error
	lostAny bool

	partitions []spec.Partition // nil until the plan is made
}

type nodeState int

const (
	awaited nodeState = iota // its agent has not connected
	connected
	lost
)

type node struct {
	state       nodeState
	answer      *wire.Ready
	silentTicks int
	paused      bool
	fault       *exit.Error // its first
}

func newPool(s *step, hosts []string) *pool {
	return &pool{step: s, hosts: hosts, nodes: make([]node, len(hosts)), awaited: len(hosts)}
}

func (p *pool) connect(node int) {
	p.awaited--
	p.nodes[node].state, p.nodes[node].silentTicks = connected, 0 // the wait for it was not silence
	p.do(Prepare{node})
}

// takeAnswer reports whether it was the last that was missing.
func (p *pool) takeAnswer(node int, answer *wire.Ready) (wasLast bool) {
	if p.nodes[node].answer != nil {
		return false
	}
	p.nodes[node].answer = answer
	if p.answered++; p.config.UnderScheduler {
		p.hosts[node] = answer.Host
	}
	return p.allAnswered()
}

func (p *pool) allAnswered() bool { return p.answered == len(p.nodes) }

func (p *pool) answers() []*wire.Ready {
	answers := make([]*wire.Ready, len(p.nodes))
	for i := range answers {
		answers[i] = p.nodes[i].answer
	}
	return answers
}

// stragglerTimeouts is how many node timeouts a scheduler's last agent may take
// to connect after its first.
const stragglerTimeouts = 3

// tick counts silence. It returns the nodes that have now been silent for too long,
// whether or not they ever connected.
func (p *pool) tick(heard []bool) (overdue []int) {
	// A scheduler starts all agents together, once the job has left its queue.
	agentsAreDue := p.config.UnderScheduler && p.awaited < len(p.nodes)
	for i := range p.nodes {
		n, patience := &p.nodes[i], p.config.SilentTicks
		switch {
		case n.state == lost || n.state == awaited && !agentsAreDue:
			continue
		case n.state == awaited:
			patience *= stragglerTimeouts
		case heard[i]:
			n.silentTicks = 0
			continue
		}
		if n.silentTicks++; n.silentTicks == patience {
			overdue = append(overdue, i)
		}
	}
	return overdue
}

func (p *pool) noteFault(node int, cause *exit.Error) {
	p.nodes[node].fault, p.fault = cmp.Or(p.nodes[node].fault, cause), cmp.Or(p.fault, cause)
}

// lose gives a node up.
func (p *pool) lose(node int) {
	p.setPaused(node, false)
	p.nodes[node].state, p.lostAny = lost, true
}

func (p *pool) isLost(node int) bool { return p.nodes[node].state == lost }

// setPaused reports whether that is a change.
func (p *pool) setPaused(node int, paused bool) (changed bool) {
	n := &p.nodes[node]
	switch {
	case n.paused == paused:
		return false
	case paused:
		p.paused++
	default:
		p.paused--
	}
	n.paused = paused
	return true
}

// broadcast sends a message to every node that is connected.
func (p *pool) broadcast(message wire.Message) {
	p.do(Send{Nodes: p.where(func(n *node) bool { return n.state == connected }), Messages: []wire.Message{message}})
}

func (p *pool) where(match func(*node) bool) (found []int) {
	for i := range p.nodes {
		if match(&p.nodes[i]) {
			found = append(found, i)
		}
	}
	return found
}

func (p *pool) hostsOf(nodes []int) []string {
	hosts := make([]string, len(nodes))
	for i, node := range nodes {
		hosts[i] = p.hosts[node]
	}
	return hosts
}

func (p *pool) unansweredHosts() string {
	if !p.config.HostsKnown {
		return "Slurm"
	}
	return hostlist.Summary(p.hostsOf(p.where(func(n *node) bool { return n.answer == nil })))
}
