package dryrun

import (
	"slices"
	"strconv"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// owners says which locales use each part of a node.
type owners struct {
	cpus map[int]int
	gpus map[int][]int
	nics map[topology.NIC][]int
}

func ownersOf(n partition.NodePlan) owners {
	o, indexes := owners{map[int]int{}, map[int][]int{}, map[topology.NIC][]int{}}, gpuIndexes(n.Topology)
	for local, part := range n.Partitions {
		id := n.IDs[local]
		if local == 0 || part.CPUs != n.Partitions[local-1].CPUs {
			for cpu := range part.CPUs.All() {
				o.cpus[cpu] = id
			}
		}
		for _, gpu := range part.GPUs {
			o.gpus[indexes[gpu]] = append(o.gpus[indexes[gpu]], id)
		}
		if part.NIC != nil {
			o.nics[*part.NIC] = append(o.nics[*part.NIC], id)
		}
	}
	return o
}

// ownerMap shows which locale owns each core, GPU and NIC.
func (p page) ownerMap(n partition.NodePlan, request partition.Request) {
	node, owners := *n.Topology, ownersOf(n)
	if request.SMT == partition.SMTSplit {
		node.Cores = request.SMT.Cores(node.Cores)
	}
	legend := []string{ownedLegend(n, request)}
	mark := func(symbol, meaning string) string {
		if entry := symbol + " " + meaning; !slices.Contains(legend, entry) {
			legend = append(legend, entry)
		}
		return p.paint(faint, symbol)
	}
	cell := func(index int) string {
		core := node.Cores[index]
		switch id, owned := owners.cpus[core.CPUs.First()]; {
		case owned && n.Partitions[0].Oversubscribed:
			return "*"
		case owned:
			return p.paint(inkOf(id), strconv.Itoa(id))
		case core.CPUs.SubsetOf(n.Reserved):
			return mark("r", "reserved")
		case !core.CPUs.Intersect(n.Held.CPUs).IsEmpty():
			return mark("x", "another job's")
		case core.Kind == topology.Efficiency:
			return mark("e", "unused efficiency core")
		}
		return mark(".", "unused")
	}
	users := func(ids []int) string {
		if ids == nil {
			return p.paint(faint, " unused")
		}
		return " -> " + p.paint(inkOf(ids[0]), shorten(ranges(ids), 16))
	}
	gpu := func(index int) string {
		switch {
		case request.HidesGPUs():
			return p.paint(faint, " hidden")
		case slices.Contains(n.Held.GPUs, index):
			return p.paint(faint, " another job's")
		}
		return users(owners.gpus[index])
	}
	caches := nodeMap{node: &node, cell: cell, gpu: gpu, nic: func(i int) string { return users(owners.nics[node.NICs[i]]) }}.draw(p)
	p.legend(legend, caches)
}

func ownedLegend(n partition.NodePlan, request partition.Request) string {
	unit := "a core"
	switch request.SMT {
	case partition.SMTOff:
		unit = "a core's first thread"
	case partition.SMTSplit:
		unit = "a thread"
	}
	switch {
	case !n.Partitions[0].Oversubscribed:
		return "a number is " + unit + ", by its locale"
	case request.CoresPerLocale > 0:
		return "* " + unit + " that locales share"
	}
	return "* " + unit + " that all share"
}
