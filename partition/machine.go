package partition

import (
	"slices"

	"github.com/golaunch/golaunch/topology"
)

// level is one way of grouping cores. The order settles which comes first
// when two levels group them alike.
type level int

const (
	socketLevel level = iota
	numaLevel
	llcLevel
	numLevels
)

// coreList holds indexes into a node's cores, ascending.
type coreList []int

// within returns the cores that are also in other.
func (l coreList) within(other coreList) coreList {
	return slices.DeleteFunc(slices.Clone(l), func(core int) bool {
		_, found := slices.BinarySearch(other, core)
		return !found
	})
}

// machine is a node as the planner sees it.
type machine struct {
	node      *topology.Node
	allowed   coreList // the cores of the requested kind that are not reserved
	usable    coreList // those of them that no other job holds
	coreOf    []int    // by CPU number; -1 for a CPU that the node lacks
	near      map[topology.CPUSet]coreList
	gpuWeight []float64 // by core: every GPU spreads a weight of 1 over the cores near it
}

func newMachine(node *topology.Node, allowed, held topology.CPUSet) *machine {
	m := &machine{node: node, near: map[topology.CPUSet]coreList{}, gpuWeight: make([]float64, len(node.Cores))}
	for i, core := range node.Cores {
		if first := core.CPUs.First(); allowed.Contains(first) {
			if m.allowed = append(m.allowed, i); held.IsEmpty() || core.CPUs.Intersect(held).IsEmpty() {
				m.usable = append(m.usable, i)
			}
		}
		for cpu := range core.CPUs.All() {
			for len(m.coreOf) <= cpu {
				m.coreOf = append(m.coreOf, -1)
			}
			m.coreOf[cpu] = i
		}
	}
	for _, gpu := range node.GPUs {
		near := m.coresNear(gpu.CPUs)
		for _, core := range near {
			m.gpuWeight[core] += 1 / float64(len(near))
		}
	}
	return m
}

// coresNear returns the cores, of any kind, that hold one of a device's CPUs.
func (m *machine) coresNear(cpus topology.CPUSet) coreList {
	cores, known := m.near[cpus]
	if !known {
		for cpu := range cpus.All() {
			if cpu < len(m.coreOf) && m.coreOf[cpu] >= 0 {
				cores = append(cores, m.coreOf[cpu])
			}
		}
		slices.Sort(cores)
		cores = slices.Compact(cores)
		m.near[cpus] = cores
	}
	return cores
}

// domainOf returns the number of a core's domain at one level.
func (m *machine) domainOf(core int, l level) int {
	c := &m.node.Cores[core]
	return [numLevels]int{c.Socket, c.NUMA, c.LLC}[l]
}

// objects returns the cores of each object that a suffix names, less the
// objects in which another job holds a core.
func (m *machine) objects(u unit) []coreList {
	var objects []coreList
	if u == unitCore {
		for i := range m.usable {
			objects = append(objects, m.usable[i:i+1:i+1])
		}
		return objects
	}
	l := map[unit]level{unitSocket: socketLevel, unitNUMA: numaLevel, unitLLC: llcLevel}[u]
	position := map[int]int{}
	for _, core := range m.allowed {
		id := m.domainOf(core, l)
		if id == topology.Unknown {
			continue
		}
		if _, seen := position[id]; !seen {
			position[id] = len(objects)
			objects = append(objects, nil)
		}
		objects[position[id]] = append(objects[position[id]], core)
	}
	if len(m.usable) == len(m.allowed) {
		return objects
	}
	return slices.DeleteFunc(objects, func(object coreList) bool { return len(object.within(m.usable)) < len(object) })
}

// partition returns the partition made of these cores, without devices.
func (m *machine) partition(cores coreList) Partition {
	sets := make([]topology.CPUSet, len(cores))
	numa := []int{}
	for i, core := range cores {
		sets[i] = m.node.Cores[core].CPUs
		if id := m.domainOf(core, numaLevel); id != topology.Unknown && (len(numa) == 0 || id != numa[len(numa)-1]) {
			numa = append(numa, id)
		}
	}
	slices.Sort(numa)
	return Partition{CPUs: sets[0].Union(sets[1:]...), Threads: len(cores), NUMA: slices.Compact(numa)}
}

// fastestNICs returns the indexes of the NICs worth handing out: those of the
// best class that has a link, less any whose PCI link is a quarter as fast as
// the best one's or slower, as a management port's is.
func (m *machine) fastestNICs() []int {
	classes := []topology.NICClass{topology.Ethernet, topology.RDMA, topology.Fabric}
	rank := func(nic topology.NIC) int {
		if nic.Down {
			return slices.Index(classes, nic.Class) - len(classes) - 1
		}
		return slices.Index(classes, nic.Class)
	}
	if len(m.node.NICs) == 0 {
		return nil
	}
	best := m.node.NICs[0]
	for _, nic := range m.node.NICs {
		if rank(nic) > rank(best) || rank(nic) == rank(best) && nic.Speed > best.Speed {
			best = nic
		}
	}
	var fastest []int
	for i, nic := range m.node.NICs {
		if rank(nic) == rank(best) && (nic.Speed == 0 || nic.Speed > best.Speed/4) {
			fastest = append(fastest, i)
		}
	}
	return fastest
}
