// Package partition decides which cores, GPUs and NIC each locale owns. Its
// functions are pure: the same request and topologies give the same plan.
package partition

import (
	"errors"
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
	FirstID    int         // the ID of the locale in Partitions[0]; the others follow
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

// Make is being written.
func Make(Request, int, []*topology.Node) (*Plan, error) { return nil, errors.ErrUnsupported }
