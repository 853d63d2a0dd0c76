//go:build linux

package launcher

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/transport"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// simulation is a transport whose agents are goroutines. Their locales enter
// one barrier, after putting a value if asked to, and exit.
type simulation struct {
	nodes    int
	topology string
	put      bool

	received atomic.Int64 // values, over all agents
	released atomic.Int64
	onLast   func() // runs when the last agent leaves the barrier
}

func (*simulation) Commands() []string          { return nil }
func (*simulation) Close(context.Context, bool) {}

func (s *simulation) Start(arrive func(transport.Arrival)) error {
	for node := range s.nodes {
		go func() {
			near, far := net.Pipe()
			defer far.Close()
			arrive(transport.Arrival{Node: node, Conn: wire.NewConn(near, near)})
			s.agent(wire.NewConn(far, far))
		}()
	}
	return nil
}

func (s *simulation) agent(conn *wire.Conn) {
	var start *wire.Start
	for {
		m, err := conn.Receive()
		switch m := m.(type) {
		case *wire.Prepare:
			conn.Send(&wire.Ready{Topology: s.topology})
		case *wire.Start:
			start = m
			for local := range m.Locales {
				if s.put {
					conn.Send(&wire.Values{Pairs: []string{strconv.Itoa(m.FirstID + local), fmt.Sprintf("%0100d", 0)}})
				}
				conn.Send(&wire.Barrier{Locale: m.FirstID + local})
			}
		case *wire.Values:
			s.received.Add(int64(len(m.Pairs) / 2))
		case *wire.Barrier:
			if s.released.Add(1) == int64(s.nodes) && s.onLast != nil {
				s.onLast()
			}
			for local := range start.Locales {
				conn.Send(&wire.Exited{Locale: start.FirstID + local})
			}
		case *wire.Terminate:
			conn.Send(&wire.Quiet{}, &wire.Done{})
			<-conn.Flushed()
			return
		}
		if err != nil {
			return
		}
	}
}

const localesPerSimulatedNode = 8

func (s *simulation) run(t testing.TB) {
	node, _, err := topology.Load("pack:2 numa:2 core:16 pu:2")
	if err != nil {
		t.Fatal(err)
	}
	saved, _ := json.Marshal(node)
	s.topology = string(saved)
	shape, _ := partition.ParseShape(fmt.Sprintf("%dx%d", s.nodes, localesPerSimulatedNode))
	job := &Job{Args: []string{"app"}, Hosts: fmt.Sprintf("n[1-%d]", s.nodes), Request: partition.Request{Shape: shape}, NodeTimeout: time.Hour, Quiet: true}
	log := job.newLog()
	site, err := job.findSite(log, false)
	if err != nil {
		t.Fatal(err)
	}
	site.transport = s
	if code := newSession(job, site, log).run(); code != 0 || s.released.Load() != int64(s.nodes) {
		t.Fatalf("exit code %d, with %d agents past the barrier", code, s.released.Load())
	}
}

func TestEveryNodeGetsEveryValue(t *testing.T) {
	s := &simulation{nodes: 50, put: true}
	if s.run(t); s.received.Load() != 50*50*localesPerSimulatedNode {
		t.Errorf("%d values arrived", s.received.Load())
	}
}

// BenchmarkAgents times start-up, one barrier and the end. The figures include
// the simulated agents' own share.
func BenchmarkAgents(b *testing.B) {
	for _, size := range []struct {
		nodes int
		put   bool
	}{{1024, false}, {10240, false}, {256, true}, {1024, true}} {
		b.Run(fmt.Sprintf("nodes=%d/values=%v", size.nodes, size.put), func(b *testing.B) {
			for b.Loop() {
				(&simulation{nodes: size.nodes, put: size.put}).run(b)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size.nodes), "µs/node")
			before := liveBytes()
			(&simulation{nodes: size.nodes, put: size.put, onLast: func() {
				b.ReportMetric((liveBytes()-before)/1e3/float64(size.nodes), "kB/node")
			}}).run(b)
		})
	}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
