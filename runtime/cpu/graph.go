package cpu

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type graph struct {
	owner  *processor
	nodes  []node
	closed atomic.Bool

	replaying sync.Mutex // held for a whole replay, which owns what follows
	branches  sync.WaitGroup
	failure   atomic.Pointer[error]
}

type node struct {
	operations []operation
	dependants []*node
	needs      int32
	waiting    atomic.Int32
}

func (p *processor) Capture(steps []device.Step) (device.Graph, error) {
	if err := cmp.Or(p.check(), backend.CheckSteps(steps)); err != nil {
		return nil, err
	}
	g := &graph{owner: p, nodes: make([]node, len(steps))}
	for i, step := range steps {
		recorder := &stream{owner: p, capturing: true}
		if err := step.Run(recorder); err != nil {
			return nil, err
		}
		recorder.closed = true
		n := &g.nodes[i]
		n.operations, n.needs = recorder.queue, int32(len(step.After))
		for _, earlier := range step.After {
			g.nodes[earlier].dependants = append(g.nodes[earlier].dependants, n)
		}
	}
	return g, nil
}

func (g *graph) Replay(s device.Stream) error {
	own, ok := s.(*stream)
	switch {
	case !ok || own.owner != g.owner:
		return backend.Foreign("stream")
	case own.capturing:
		return backend.ErrCapturing
	case g.closed.Load():
		return backend.Closed("graph")
	}
	return own.enqueue(operation{work: g.run})
}

func (g *graph) run() error {
	g.replaying.Lock()
	defer g.replaying.Unlock()
	for i := range g.nodes {
		g.nodes[i].waiting.Store(g.nodes[i].needs)
	}
	for i := range g.nodes {
		if g.nodes[i].needs == 0 {
			g.branch(&g.nodes[i])
		}
	}
	g.branches.Wait()
	if err := g.failure.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// branch follows a chain on one goroutine, and starts another at each fork.
func (g *graph) branch(first *node) {
	g.branches.Go(func() {
		err := backend.ErrGoexit
		defer func() {
			if err != nil {
				g.failure.CompareAndSwap(nil, &err)
			}
		}()
		err = protect(func() error { return g.follow(first) })
	})
}

func (g *graph) follow(n *node) error {
	for n != nil && g.failure.Load() == nil {
		for _, op := range n.operations {
			if err := op.work(); err != nil {
				return err
			}
		}
		dependants := n.dependants
		n = nil
		for _, dependant := range dependants {
			switch {
			case dependant.waiting.Add(-1) > 0:
			case n == nil:
				n = dependant
			default:
				g.branch(dependant)
			}
		}
	}
	return nil
}

func (g *graph) Close() error {
	g.closed.Store(true)
	return nil
}
