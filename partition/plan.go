// Package partition decides which cores, GPUs and NIC each locale owns. Its
// functions are pure: the same request and topologies give the same plan.
package partition

import (
	"fmt"

	"github.com/golaunch/golaunch/topology"
)

// Plan places every locale of a job. It is read-only: nodes with the same
// topology share their partitions.
type Plan struct {
	Nodes    []NodePlan
	Locales  int
	Warnings []string
}

// NodePlan is one node's part of a plan.
type NodePlan struct {
	Topology   *topology.Node
	FirstID    int         // IDs[0]; in block order the others follow it
	IDs        []int       // the locale in each partition, ascending
	Partitions []Partition // only those with a locale
}

// Partition is the slice of a node that one locale owns.
type Partition struct {
	CPUs           topology.CPUSet
	Threads        int   // its cores, or its share of them when oversubscribed; at least 1
	NUMA           []int // the known NUMA domains of its cores, ascending; may be empty
	GPUs           []topology.GPU
	GPUSharers     int           // running locales that use its GPU; 0 without one
	NIC            *topology.NIC // nil on a node without one
	Oversubscribed bool
}

// NodeError says why one node cannot be planned.
type NodeError struct {
	Node int // index into the nodes given to Make
	Err  error
}

func (e *NodeError) Error() string { return fmt.Sprintf("node %d: %v", e.Node, e.Err) }

func (e *NodeError) Unwrap() error { return e.Err }

// Make plans a job. It takes the topology of each node that the job uses, so
// len(nodes) is r.Nodes(atHand). Nodes of one shape are planned once, even if
// their devices' names differ. A failure that one node causes is a *NodeError.
func Make(r Request, atHand int, nodes []*topology.Node) (*Plan, error) {
	l, err := r.layout(atHand)
	if err != nil {
		return nil, err
	}
	if len(nodes) != l.nodes {
		return nil, fmt.Errorf("the job uses %d nodes, but %d topologies were given", l.nodes, len(nodes))
	}

	type key struct {
		shape   *topology.Node
		running int
	}
	var shapes shapeIndex
	planned := map[key]*cutNode{}
	plan := &Plan{Nodes: make([]NodePlan, len(nodes))}
	var waste wasteTally
	for i, node := range nodes {
		k := key{shapes.first(node), l.perNode}
		if l.locales > 0 {
			k.running = min(l.perNode, l.locales-plan.Locales)
		}
		cut := planned[k]
		if cut == nil {
			if cut, err = planNode(node, r, l, k.running); err != nil {
				return nil, &NodeError{Node: i, Err: err}
			}
			planned[k] = cut
		}
		plan.Nodes[i] = NodePlan{Topology: node, FirstID: plan.Locales, Partitions: cut.partitionsOn(node)}
		if plan.Locales += len(cut.partitions); plan.Locales > MaxLocales {
			return nil, fmt.Errorf("-nl %s gives more locales than the limit of %d", r.Shape, MaxLocales)
		}
		waste.add(i, cut)
	}
	plan.number()
	plan.Warnings = waste.warnings(len(nodes), atHand)
	return plan, nil
}

// number gives every partition its locale ID.
func (p *Plan) number() {
	ids := make([]int, p.Locales)
	for i := range ids {
		ids[i] = i
	}
	for i := range p.Nodes {
		node := &p.Nodes[i]
		end := node.FirstID + len(node.Partitions)
		node.IDs = ids[node.FirstID:end:end]
	}
}
