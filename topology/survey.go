package topology

import (
	"cmp"
	"errors"
	"slices"
)

// survey is what a reader found, as plain sets of CPUs. The sets may hold CPUs
// that are not allowed, overlap, or leave CPUs out; node settles all that.
type survey struct {
	model      string
	allowed    CPUSet
	cores      []CPUSet
	sockets    []CPUSet
	numa       []numaNode
	l3, l2     []CPUSet
	efficiency CPUSet
	gpus       []GPU
	nics       []NIC
}

type numaNode struct {
	id      int
	cpus    CPUSet
	special bool // HBM, NVM and the like, which hwloc lists with the CPUs that are merely near it
}

// node builds the Node that the survey describes.
func (s *survey) node() (*Node, error) {
	if s.allowed.IsEmpty() {
		return nil, errors.New("it has no online, allowed CPU")
	}
	n := &Node{Model: s.model, GPUs: s.gpus, NICs: s.nics}
	n.setAsideIntelGraphics()
	size := slices.Max(s.allowed.List()) + 1

	// A core's domain is the smallest ordinary memory that holds it.
	slices.SortStableFunc(s.numa, func(a, b numaNode) int {
		if a.special != b.special {
			if a.special {
				return 1
			}
			return -1
		}
		return cmp.Or(a.cpus.Len()-b.cpus.Len(), a.id-b.id)
	})
	numaSets := make([]CPUSet, len(s.numa))
	for i, numa := range s.numa {
		numaSets[i] = numa.cpus
	}
	coreOf, socketOf := firstHolder(s.cores, size), firstHolder(s.sockets, size)
	numaOf, llcOf := firstHolder(numaSets, size), firstHolder(slices.Concat(s.l3, s.l2), size)

	threads := make([][]int, len(s.cores))
	for cpu := range s.allowed.All() {
		if core := coreOf[cpu]; core != Unknown {
			threads[core] = append(threads[core], cpu)
		} else {
			threads = append(threads, []int{cpu})
		}
	}
	anyNUMA := false
	for _, cpus := range threads {
		if len(cpus) == 0 {
			continue
		}
		core := Core{CPUs: NewCPUSet(cpus...), Socket: socketOf[cpus[0]], NUMA: Unknown, LLC: llcOf[cpus[0]], Kind: Performance}
		if numa := numaOf[cpus[0]]; numa != Unknown {
			core.NUMA, anyNUMA = s.numa[numa].id, true
		}
		if core.CPUs.SubsetOf(s.efficiency) {
			core.Kind = Efficiency
		}
		n.Cores = append(n.Cores, core)
	}
	if !anyNUMA { // a kernel without NUMA has one memory, node 0
		for i := range n.Cores {
			n.Cores[i].NUMA = 0
		}
	}
	n.Cores = inTopologyOrder(n.Cores)
	renumber(n.Cores)
	n.tidy()
	return n, nil
}

// firstHolder returns, for each CPU below size, the index of the first set
// that holds it, or Unknown.
func firstHolder(sets []CPUSet, size int) []int {
	holder := slices.Repeat([]int{Unknown}, size)
	for i, set := range slices.Backward(sets) {
		for cpu := range set.All() {
			if cpu < size {
				holder[cpu] = i
			}
		}
	}
	return holder
}

// inTopologyOrder makes each domain's cores one run, and otherwise keeps the
// order. A NUMA domain may hold sockets or lie in a cache, so a core's domains
// are compared from the largest down.
func inTopologyOrder(cores []Core) []Core {
	type extent struct{ size, first int }
	const levels = 3
	domainsOf := func(c Core) [levels][2]int { return [levels][2]int{{0, c.Socket}, {1, c.NUMA}, {2, c.LLC}} }
	extents := map[[2]int]extent{}
	for i, core := range slices.Backward(cores) {
		for _, domain := range domainsOf(core) {
			extents[domain] = extent{extents[domain].size + 1, i}
		}
	}
	paths, order := make([][levels]extent, len(cores)), make([]int, len(cores))
	for i, core := range cores {
		order[i] = i
		for level, domain := range domainsOf(core) {
			if paths[i][level] = extents[domain]; domain[1] == Unknown {
				paths[i][level] = extent{0, i}
			}
		}
		slices.SortFunc(paths[i][:], func(a, b extent) int { return b.size - a.size })
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return slices.CompareFunc(paths[a][:], paths[b][:], func(a, b extent) int { return a.first - b.first })
	})
	sorted := make([]Core, len(cores))
	for i, from := range order {
		sorted[i] = cores[from]
	}
	return sorted
}

// renumber counts sockets and caches from 0, since firmware's numbers can
// repeat or be missing. Cores outside every socket get one together.
func renumber(cores []Core) {
	number := func(seen map[int]int, id int) int {
		if _, ok := seen[id]; !ok {
			seen[id] = len(seen)
		}
		return seen[id]
	}
	sockets, caches := map[int]int{}, map[int]int{}
	for i := range cores {
		core := &cores[i]
		core.Socket = number(sockets, core.Socket)
		if core.LLC != Unknown {
			core.LLC = number(caches, core.LLC)
		}
	}
}

// rated is a measure of some CPUs' speed, such as their top frequency.
type rated struct {
	cpus  CPUSet
	speed int
}

// slowCPUs returns those below 85% of the best. The favoured cores of one kind
// differ by a few percent, and efficiency cores sit near 75%.
func slowCPUs(ratings []rated) CPUSet {
	best := 0
	for _, r := range ratings {
		best = max(best, r.speed)
	}
	var slow []CPUSet
	for _, r := range ratings {
		if float64(r.speed) < 0.85*float64(best) {
			slow = append(slow, r.cpus)
		}
	}
	return CPUSet{}.Union(slow...)
}
