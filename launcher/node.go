package launcher

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/hostlist"
	"github.com/golaunch/golaunch/launcher/internal/output"
	"github.com/golaunch/golaunch/launcher/internal/transport"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// node is the launcher's view of one agent.
type node struct {
	conn        *wire.Conn // nil until it has connected
	quiet, done bool
	missed      atomic.Int32 // ticks since it was last heard

	// Set at the start, and then used by the reader and the sinks.
	output     atomic.Pointer[output.Output]
	creditStep int
	owed       [wire.NumStreams]int
}

// Credit returns credit to the agent, in steps that are worth a message. Each
// stream has one sink, so owed needs no lock.
func (n *node) Credit(stream wire.Stream, cost int) {
	if n.owed[stream] += cost; n.owed[stream] >= n.creditStep {
		n.conn.Send(&wire.Credit{Stream: stream, Bytes: n.owed[stream]})
		n.owed[stream] = 0
	}
}

// event is news of a node: its arrival, a message, or the end of its connection.
type event struct {
	node    int
	arrival *transport.Arrival
	message wire.Message
	lost    error
}

func (s *session) arrived(arrival *transport.Arrival) {
	switch {
	case arrival.Err != nil && arrival.Node == transport.AnyNode:
		s.fail(exit.Errorf(exit.Broken, "%s: %v", s.awaited(), arrival.Err))
	case arrival.Err != nil:
		s.fail(exit.Errorf(exit.Broken, "host %s: %v", s.site.hosts[arrival.Node], arrival.Err))
	case !s.ending:
		s.nodes[arrival.Node].conn = arrival.Conn
		s.nodes[arrival.Node].missed.Store(0) // the wait for it is not silence
		s.connected++
		s.busy++
		s.talking++
		s.greet(arrival.Node)
		go s.listen(arrival)
	}
}

// listen reads a node's connection. Output goes straight to its destination.
func (s *session) listen(arrival *transport.Arrival) {
	n := &s.nodes[arrival.Node]
	for {
		m, err := arrival.Conn.Receive()
		if err != nil {
			s.post(event{node: arrival.Node, lost: explainLoss(err, arrival.Postmortem)})
			return
		}
		n.missed.Store(0)
		switch m := m.(type) {
		case *wire.Ping:
		case *wire.Chunk:
			if out := n.output.Load(); out != nil {
				out.Put(m, n)
			}
		case *wire.Done:
			s.post(event{node: arrival.Node, message: m})
			return
		default:
			s.post(event{node: arrival.Node, message: m})
		}
	}
}

func explainLoss(err error, postmortem func() string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		err = errors.New("it was killed, or its connection was closed")
	}
	if postmortem != nil {
		if details := postmortem(); details != "" {
			return fmt.Errorf("%w (%s)", err, details)
		}
	}
	return err
}

func (s *session) handle(e event) {
	if e.arrival != nil {
		s.arrived(e.arrival)
		return
	}
	if s.nodes[e.node].done {
		return
	}
	host := s.site.hosts[e.node]
	switch m := e.message.(type) {
	case nil:
		s.lose(e.node, exit.Errorf(exit.Broken, "lost the agent on %s: %v", host, e.lost))
	case *wire.Ready:
		s.ready(e.node, m)
	case *wire.Bound:
		s.log.Named("bind").Info(fmt.Sprintf("locale %d on %s", m.Locale, host), "pid", m.PID, "cpus", m.CPUs, "memory", m.Memory)
	case *wire.Credit:
		s.stdin.Add(m.Bytes)
	case *wire.Values:
		s.values = append(s.values, wire.Encode(m)...)
	case *wire.Barrier:
		s.enteredBarrier(m.Locale)
	case *wire.Exited:
		s.localeExited(host, m)
	case *wire.Failure:
		s.agentFailed(host, m)
	case *wire.Signal:
		s.agentSignalled(host, m.Signal)
	case *wire.Quiet:
		s.markQuiet(e.node)
	case *wire.Done:
		s.markDone(e.node)
	}
}

func (s *session) markQuiet(node int) {
	if n := &s.nodes[node]; !n.quiet {
		n.quiet = true
		s.busy--
	}
}

func (s *session) markDone(node int) {
	s.markQuiet(node)
	s.nodes[node].done = true
	s.talking--
}

func (s *session) lose(node int, cause *exit.Error) {
	s.markDone(node)
	s.unclean = true
	s.fail(cause)
}

// checkPulses pings the nodes, and gives up on those that have gone silent.
func (s *session) checkPulses() {
	// Slurm starts a step's agents together, after a wait of any length.
	const stragglerTimeouts = 3
	for i := range s.nodes {
		switch n := &s.nodes[i]; {
		case n.done:
		case n.conn != nil:
			if s.site.method != Local {
				n.conn.Ping()
			}
			if n.missed.Add(1) >= wire.PingsPerTimeout {
				s.lose(i, exit.Errorf(exit.Broken, "host %s has been silent for %v; check the node and its network, or raise --node-timeout", s.site.hosts[i], s.job.nodeTimeout()))
			}
		case s.site.method == Slurm && s.connected > 0 && n.missed.Add(1) > stragglerTimeouts*wire.PingsPerTimeout:
			s.fail(exit.Errorf(exit.Broken, "no agent connected from %s; check the node and its network, or raise --node-timeout", s.site.hosts[i]))
		}
	}
}

func (s *session) broadcast(frames wire.Frames) {
	for i := range s.nodes {
		if n := &s.nodes[i]; n.conn != nil && !n.done {
			n.conn.SendFrames(frames)
		}
	}
}

// awaited names the nodes that have not answered.
func (s *session) awaited() string {
	if !s.site.named {
		return "Slurm"
	}
	var hosts []string
	for i, answer := range s.answers {
		if answer == nil {
			hosts = append(hosts, s.site.hosts[i])
		}
	}
	return hostlist.Summary(hosts)
}

func (s *session) sayWhoIsAwaited() {
	switch {
	case s.ending || s.answered == len(s.nodes):
	case s.site.named:
		s.log.Warn(fmt.Sprintf("waiting for the agent on %s to answer (%s launcher)", s.awaited(), s.site.method))
	default:
		s.log.Warn(fmt.Sprintf("waiting for Slurm to grant and start %d nodes", len(s.nodes)))
	}
}
