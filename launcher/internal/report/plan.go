package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

func (p page) plan(j Job) {
	nodes := make([]*topology.Node, len(j.Plan.Nodes))
	for i, n := range j.Plan.Nodes {
		nodes[i] = n.Topology
	}
	p.line("%s", p.paint(bold, counted(j.Plan.Locales, "locale")+" on "+counted(len(nodes), "node")))
	for _, group := range fold(nodes, func(node int) int { return len(j.Plan.Nodes[node].Partitions) }) {
		n := j.Plan.Nodes[group[0]]
		p.line("")
		p.heading(group, j.Hosts, n.Topology)
		p.line("")
		p.locales(n)
		p.line("")
		p.ownerMap(n)
	}
	p.environment(j)
	if len(j.Commands) > 0 {
		p.line("\n%s", p.paint(bold, "commands"))
		for _, command := range j.Commands {
			p.line("  %s", command)
		}
	}
}

// gpuIndexes returns each GPU's place in the node's list.
func gpuIndexes(node *topology.Node) map[topology.GPU]int {
	indexes := make(map[topology.GPU]int, len(node.GPUs))
	for i, gpu := range node.GPUs {
		indexes[gpu] = i
	}
	return indexes
}

func (p page) locales(n partition.NodePlan) {
	names, indexes := gpuNames(n.Topology.GPUs), gpuIndexes(n.Topology)
	rows := make([][]string, len(n.Partitions))
	for local, part := range n.Partitions {
		gpus := make([]string, len(part.GPUs))
		for i, gpu := range part.GPUs {
			gpus[i] = names[indexes[gpu]]
		}
		var nic, note string
		if part.NIC != nil {
			nic = nicName(*part.NIC)
		}
		if part.Oversubscribed {
			note = "oversubscribed"
		} else if part.GPUSharers > 1 {
			note = "GPU shared by " + strconv.Itoa(part.GPUSharers)
		}
		id := n.IDs[local]
		rows[local] = []string{
			p.paint(inkOf(id), strconv.Itoa(id)), strconv.Itoa(part.Threads), shorten(part.CPUs.String(), 36),
			shorten(ranges(part.NUMA), 16), shorten(strings.Join(gpus, ","), 16), nic, note,
		}
	}
	p.table([]string{"LOCALE", "CORES", "CPUS", "NUMA", "GPUS", "NIC", ""}, rows)
}

// ownerMap shows which locale owns each core, GPU and NIC.
func (p page) ownerMap(n partition.NodePlan) {
	node, indexes := n.Topology, gpuIndexes(n.Topology)
	shared := n.Partitions[0].Oversubscribed
	cpuOwner, gpuUsers, nicUsers := map[int]int{}, map[int][]int{}, map[topology.NIC][]int{}
	for local, part := range n.Partitions {
		id := n.IDs[local]
		if local == 0 || !shared {
			for cpu := range part.CPUs.All() {
				cpuOwner[cpu] = id
			}
		}
		for _, gpu := range part.GPUs {
			gpuUsers[indexes[gpu]] = append(gpuUsers[indexes[gpu]], id)
		}
		if part.NIC != nil {
			nicUsers[*part.NIC] = append(nicUsers[*part.NIC], id)
		}
	}

	legend := []string{"a number is a core, by its locale"}
	if shared {
		legend[0] = "* a core that all share"
	}
	explain := func(entry string) {
		if !slices.Contains(legend, entry) {
			legend = append(legend, entry)
		}
	}
	cell := func(core int) string {
		id, owned := cpuOwner[node.Cores[core].CPUs.First()]
		switch {
		case owned && shared:
			return "*"
		case owned:
			return p.paint(inkOf(id), strconv.Itoa(id))
		case node.Cores[core].Kind == topology.Efficiency:
			explain("e unused efficiency core")
			return p.paint(faint, "e")
		}
		explain(". unused")
		return p.paint(faint, ".")
	}
	users := func(ids []int) string {
		if ids == nil {
			return p.paint(faint, " unused")
		}
		return " -> " + p.paint(inkOf(ids[0]), shorten(ranges(ids), 16))
	}
	caches := nodeMap{
		node: node, cell: cell,
		gpu: func(i int) string { return users(gpuUsers[i]) },
		nic: func(i int) string { return users(nicUsers[node.NICs[i]]) },
	}.draw(p)
	p.legend(legend, caches)
}
