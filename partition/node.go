package partition

import (
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/topology"
)

// cutNode is the outcome of planning one node.
type cutNode struct {
	node                    *topology.Node
	partitions              []Partition
	unusedCores, unusedGPUs int
	crowded                 string // a warning, if its locales were made to share it
}

// cutter plans one node.
type cutter struct {
	*machine
	unit       unit
	count      int   // L
	fastest    []int // indexes into the node's NICs
	gpus, nics []topology.CPUSet
}

// planNode cuts a node into the layout's partitions and keeps the first
// `running` of them, or all of them if that is 0.
func planNode(node *topology.Node, r Request, l layout, running int) (*cutNode, error) {
	m, err := newMachine(node, r.CoreKind)
	if err != nil {
		return nil, err
	}
	c := &cutter{machine: m, unit: r.Shape.unit, count: l.perNode, fastest: m.fastestNICs()}
	for _, gpu := range node.GPUs {
		c.gpus = append(c.gpus, gpu.CPUs)
	}
	for _, nic := range c.fastest {
		c.nics = append(c.nics, node.NICs[nic].CPUs)
	}
	if c.unit != unitShare {
		if err := c.countObjects(l.share); err != nil {
			return nil, err
		}
	}
	if running == 0 {
		running = c.count
	}

	switch {
	case l.share:
		return c.shared(running), nil
	case c.count <= len(c.usable):
		return c.exclusive(running)
	case !l.inferred:
		return nil, fmt.Errorf("cannot give %d locales a core each: the node has %s; ask for fewer, or share them with --oversubscribe%s",
			c.count, c.describeCores(), c.kindHint())
	}
	cut := c.shared(running)
	if running > 1 {
		cut.crowded = fmt.Sprintf("%d locales on a node with %s are oversubscribed: each gets them all%s",
			running, c.describeCores(), c.kindHint())
	}
	return cut, nil
}

func (c *cutter) describeCores() string {
	noun := "core"
	if len(c.usable) < len(c.node.Cores) {
		noun = string(c.node.Cores[c.usable[0]].Kind) + " core"
	}
	return counted(len(c.usable), noun, noun+"s")
}

func (c *cutter) kindHint() string {
	if len(c.usable) == len(c.node.Cores) {
		return ""
	}
	return fmt.Sprintf(" (--core-kind all uses all %d cores)", len(c.node.Cores))
}

func (c *cutter) noun() string {
	return map[unit]string{
		unitSocket: "socket", unitNUMA: "NUMA domain", unitLLC: "last-level cache",
		unitCore: "core", unitGPU: "GPU", unitNIC: "NIC",
	}[c.unit]
}

// countObjects checks L against the number of objects that the suffix names,
// or takes L from it.
func (c *cutter) countObjects(share bool) error {
	var have int
	var hint string
	switch c.unit {
	case unitGPU:
		have = len(c.gpus)
	case unitNIC:
		if have = len(c.nics); have < len(c.node.NICs) {
			hint = " (only NICs of the fastest class count)"
		}
	default:
		have, hint = len(c.objects(c.unit)), c.kindHint()
	}
	has := counted(have, c.noun(), c.noun()+"s")
	switch {
	case have == 0 && (c.count == 0 || !share):
		return fmt.Errorf("the node has %s; drop the %s suffix and give a number of locales", has, c.unit)
	case c.count > have && !share:
		return fmt.Errorf("cannot give %d locales a %s each: the node has %s; ask for fewer, or drop the %s suffix%s",
			c.count, c.noun(), has, c.unit, hint)
	case c.count == 0 && have > MaxLocalesPerNode:
		return tooMany(have, "locales on one node", MaxLocalesPerNode)
	case c.count == 0:
		c.count = have
	}
	return nil
}

// shared gives every locale the whole node.
func (c *cutter) shared(running int) *cutNode {
	whole := c.partition(c.usable)
	whole.Threads = max(len(c.usable)/running, 1)
	whole.Oversubscribed = running > 1
	if len(c.gpus) > 0 {
		whole.GPUs, whole.GPUSharers = slices.Clip(c.node.GPUs), running
	}
	cut := &cutNode{node: c.node, partitions: slices.Repeat([]Partition{whole}, running)}
	if len(c.fastest) > 0 {
		// No NIC is nearer to one locale than to another, so they take turns.
		for i := range cut.partitions {
			cut.partitions[i].NIC = &c.node.NICs[c.fastest[i%len(c.fastest)]]
		}
	}
	return cut
}

// exclusive gives every locale cores of its own.
func (c *cutter) exclusive(running int) (*cutNode, error) {
	var parts []coreList
	var owned []int
	switch c.unit {
	case unitShare:
		parts = c.tree(c.usable).split(c.count, len(c.usable)/c.count)
	case unitGPU:
		parts, owned = c.aroundDevices(c.gpus, c.count)
	case unitNIC:
		parts, owned = c.aroundDevices(c.nics, c.count)
	default:
		parts = c.tree(c.usable).choose(c.objects(c.unit), c.count)
	}
	if parts == nil {
		return nil, fmt.Errorf("cannot give %d locales a %s each and a core near it: too few of the node's %s are near one; "+
			"ask for fewer, or drop the %s suffix", c.count, c.noun(), c.describeCores(), c.unit)
	}

	// The devices that a suffix names were chosen with the cores.
	handOut := func(u unit, devices []topology.CPUSet, each int) [][]int {
		if c.unit == u {
			return slices.Collect(slices.Chunk(owned, 1))
		}
		return c.handOut(parts, devices, each)
	}
	gpus := handOut(unitGPU, c.gpus, max(len(c.gpus)/c.count, 1))
	nics := handOut(unitNIC, c.nics, 1)
	return c.assemble(parts[:running], gpus[:running], nics[:running]), nil
}

func (c *cutter) assemble(parts []coreList, gpus, nics [][]int) *cutNode {
	cut := &cutNode{node: c.node, partitions: make([]Partition, len(parts)), unusedCores: len(c.usable), unusedGPUs: len(c.gpus)}
	sharers := make([]int, len(c.gpus))
	for _, gpu := range slices.Concat(gpus...) {
		if sharers[gpu]++; sharers[gpu] == 1 {
			cut.unusedGPUs--
		}
	}
	for i, cores := range parts {
		p := c.partition(cores)
		cut.unusedCores -= len(cores)
		for _, gpu := range gpus[i] {
			p.GPUs, p.GPUSharers = append(p.GPUs, c.node.GPUs[gpu]), sharers[gpu]
		}
		if len(nics[i]) > 0 {
			p.NIC = &c.node.NICs[c.fastest[nics[i][0]]]
		}
		cut.partitions[i] = p
	}
	return cut
}
