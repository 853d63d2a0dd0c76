package partition

import (
	"cmp"
	"math"
	"slices"

	"github.com/golaunch/golaunch/topology"
)

// domain is a socket, NUMA domain or cache, or the root that holds them all.
// Which level holds which differs between machines, so the larger is the parent.
type domain struct {
	parent   *domain
	children []*domain
	own      coreList // its cores that are in no child
	cores    int      // how many there are in all
	gpuPull  float64

	taken   int   // slots chosen inside it so far
	offers  int   // slots on offer inside it
	offered []int // those that lie in no child
}

// tree is the hierarchy of some of a machine's cores.
type tree struct {
	m    *machine
	root *domain
	leaf map[int]*domain // by core
}

func (m *machine) tree(cores coreList) *tree {
	type domainID struct {
		level level
		id    int
	}
	type edge struct {
		parent *domain
		child  domainID
	}
	size := map[domainID]int{}
	for _, core := range cores {
		for l := range numLevels {
			size[domainID{l, m.domainOf(core, l)}]++
		}
	}
	t := &tree{m: m, root: &domain{}, leaf: make(map[int]*domain, len(cores))}
	domains := map[edge]*domain{}
	path := make([]domainID, 0, numLevels)
	for _, core := range cores {
		path = path[:0]
		for l := range numLevels {
			if id := m.domainOf(core, l); id != topology.Unknown {
				path = append(path, domainID{l, id})
			}
		}
		slices.SortStableFunc(path, func(a, b domainID) int { return size[b] - size[a] })
		d := t.root
		for _, id := range path {
			child := domains[edge{d, id}]
			if child == nil {
				child = &domain{parent: d}
				domains[edge{d, id}] = child
				d.children = append(d.children, child)
			}
			d = child
		}
		d.own, t.leaf[core] = append(d.own, core), d
		for ; d != nil; d = d.parent {
			d.cores++
			d.gpuPull += m.gpuPull[core]
		}
	}
	return t
}

// split cuts count partitions of size cores each, in topology order.
func (t *tree) split(count, size int) []coreList {
	var slots []coreList
	t.carve(t.root, size, &slots)
	return t.choose(slots, count)
}

// carve cuts as many slots as fit, innermost domains first, and returns the
// cores left over. Every domain of n cores ends up holding n/size slots, the
// most it can, so all levels are at their best at once.
//
// With two sockets of 64 cores and size 21, each socket yields three slots
// and passes one core up to the root, where the two are too few for another.
func (t *tree) carve(d *domain, size int, slots *[]coreList) coreList {
	pool := slices.Clone(d.own)
	for _, child := range d.children {
		pool = append(pool, t.carve(child, size, slots)...)
	}
	slices.Sort(pool)
	if len(pool) < size {
		return pool
	}

	// The cores to spare are the last that are far from every GPU, or else the last.
	spare, far := len(pool)%size, 0
	for _, core := range pool {
		if t.m.gpuPull[core] == 0 {
			far++
		}
	}
	keepFar := max(far-spare, 0)
	keepNear := len(pool) - spare - keepFar
	var kept, left coreList
	for _, core := range pool {
		keep := &keepNear
		if t.m.gpuPull[core] == 0 {
			keep = &keepFar
		}
		if *keep--; *keep >= 0 {
			kept = append(kept, core)
		} else {
			left = append(left, core)
		}
	}
	*slots = slices.AppendSeq(*slots, slices.Chunk(kept, size))
	return left
}

// choose returns the best count of some disjoint slots, in topology order.
func (t *tree) choose(slots []coreList, count int) []coreList {
	chosen := slots
	if count < len(slots) {
		chosen = make([]coreList, count)
		for i, slot := range t.rank(slots, count) {
			chosen[i] = slots[slot]
		}
	}
	slices.SortFunc(chosen, func(a, b coreList) int { return a[0] - b[0] })
	return chosen
}

// rank returns the indexes of the best count slots, the best first. Slots that
// straddle fewer levels come first, then those near a GPU. Equals take turns,
// so that any prefix of the result is spread evenly over the domains.
func (t *tree) rank(slots []coreList, count int) []int {
	var tiers [numLevels + 1][2][]int // by levels straddled, then near a GPU or not
	for i, slot := range slots {
		straddled, far := 0, 1
		for l := range numLevels {
			first := t.m.domainOf(slot[0], l)
			if slices.ContainsFunc(slot, func(core int) bool { return t.m.domainOf(core, l) != first }) {
				straddled++
			}
		}
		if slices.ContainsFunc(slot, func(core int) bool { return t.m.gpuPull[core] > 0 }) {
			far = 0
		}
		tiers[straddled][far] = append(tiers[straddled][far], i)
	}

	ranked := make([]int, 0, count)
	for _, tier := range tiers {
		for far, offered := range tier {
			for _, i := range offered {
				t.home(slots[i]).offer(i)
			}
			for t.root.offers > 0 {
				if ranked = append(ranked, t.root.take(far == 0)); len(ranked) == count {
					return ranked
				}
			}
		}
	}
	return ranked
}

// home returns the smallest domain that holds all the cores.
func (t *tree) home(cores coreList) *domain {
	home := t.leaf[cores[0]]
	for _, core := range cores[1:] {
		for !home.holds(t.leaf[core]) {
			home = home.parent
		}
	}
	return home
}

func (d *domain) holds(other *domain) bool {
	for other != nil && other != d {
		other = other.parent
	}
	return other == d
}

func (d *domain) offer(slot int) {
	d.offered = append(d.offered, slot)
	for ; d != nil; d = d.parent {
		d.offers++
	}
}

// take removes an offered slot from the child that has the fewest for its
// share of the GPUs or, without byGPUs, of the cores.
func (d *domain) take(byGPUs bool) int {
	d.offers--
	d.taken++
	var best *domain
	for _, child := range d.children {
		if child.offers > 0 && (best == nil || child.needier(best, byGPUs)) {
			best = child
		}
	}
	if best != nil {
		return best.take(byGPUs)
	}
	slot := d.offered[0]
	d.offered = d.offered[1:]
	return slot
}

func (d *domain) needier(other *domain, byGPUs bool) bool {
	mine, theirs := int64(d.cores), int64(other.cores)
	if byGPUs {
		// Rounded, so that equal domains tie however their sums came about.
		mine, theirs = int64(math.Round(d.gpuPull*(1<<20))), int64(math.Round(other.gpuPull*(1<<20)))
	}
	return cmp.Or(cmp.Compare(int64(d.taken)*theirs, int64(other.taken)*mine), cmp.Compare(theirs, mine)) < 0
}
