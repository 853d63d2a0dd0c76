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
	parent    *domain
	children  []*domain
	own       coreList // its cores that are in no child
	cores     int      // how many there are in all
	gpuWeight float64

	// A candidate is a list of cores that could become a partition.
	taken   int   // candidates chosen inside it so far
	pending int   // candidates inside it that are not chosen yet
	waiting []int // the pending ones that lie in no child
}

// domainTree is the hierarchy of some of a machine's cores.
type domainTree struct {
	m    *machine
	root *domain
	leaf map[int]*domain // by core
}

func (m *machine) tree(cores coreList) *domainTree {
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
	t := &domainTree{m: m, root: &domain{}, leaf: make(map[int]*domain, len(cores))}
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
			d.gpuWeight += m.gpuWeight[core]
		}
	}
	return t
}

// split cuts count partitions of size cores each, in topology order.
func (t *domainTree) split(count, size int) []coreList {
	var candidates []coreList
	t.cutCandidates(t.root, size, &candidates)
	return t.choose(candidates, count)
}

// cutCandidates cuts as many candidates as fit, innermost domains first, and
// returns the cores left over. Every domain of n cores ends up holding n/size
// candidates, which is the most possible at every level.
//
// With two sockets of 64 cores and size 21, each socket yields three candidates
// and passes one core up to the root, where the two are too few for another.
func (t *domainTree) cutCandidates(d *domain, size int, candidates *[]coreList) coreList {
	pool := slices.Clone(d.own)
	for _, child := range d.children {
		pool = append(pool, t.cutCandidates(child, size, candidates)...)
	}
	slices.Sort(pool)
	if len(pool) < size {
		return pool
	}

	// Leave out the last cores that are far from every GPU, or else the last cores.
	surplus, far := len(pool)%size, 0
	for _, core := range pool {
		if t.m.gpuWeight[core] == 0 {
			far++
		}
	}
	keepFar := max(far-surplus, 0)
	keepNear := len(pool) - surplus - keepFar
	var kept, left coreList
	for _, core := range pool {
		keep := &keepNear
		if t.m.gpuWeight[core] == 0 {
			keep = &keepFar
		}
		if *keep--; *keep >= 0 {
			kept = append(kept, core)
		} else {
			left = append(left, core)
		}
	}
	*candidates = slices.AppendSeq(*candidates, slices.Chunk(kept, size))
	return left
}

// choose returns the best count of some disjoint candidates, in topology order.
func (t *domainTree) choose(candidates []coreList, count int) []coreList {
	chosen := candidates
	if count < len(candidates) {
		chosen = make([]coreList, count)
		for i, candidate := range t.rank(candidates, count) {
			chosen[i] = candidates[candidate]
		}
	}
	slices.SortFunc(chosen, func(a, b coreList) int { return a[0] - b[0] })
	return chosen
}

// rank returns the indexes of the best count candidates, the best first. Those
// that straddle fewer levels come first, then those near a GPU. Equals take turns,
// so that any prefix of the result is spread evenly over the domains.
func (t *domainTree) rank(candidates []coreList, count int) []int {
	var tiers [numLevels + 1][2][]int // by levels straddled, then near a GPU or not
	for i, candidate := range candidates {
		straddled, far := 0, 1
		for l := range numLevels {
			first := t.m.domainOf(candidate[0], l)
			if slices.ContainsFunc(candidate, func(core int) bool { return t.m.domainOf(core, l) != first }) {
				straddled++
			}
		}
		if slices.ContainsFunc(candidate, func(core int) bool { return t.m.gpuWeight[core] > 0 }) {
			far = 0
		}
		tiers[straddled][far] = append(tiers[straddled][far], i)
	}

	ranked := make([]int, 0, count)
	for _, tier := range tiers {
		for far, waiting := range tier {
			for _, i := range waiting {
				t.smallestHolder(candidates[i]).addCandidate(i)
			}
			for t.root.pending > 0 {
				if ranked = append(ranked, t.root.take(far == 0)); len(ranked) == count {
					return ranked
				}
			}
		}
	}
	return ranked
}

// smallestHolder returns the smallest domain that holds all the cores.
func (t *domainTree) smallestHolder(cores coreList) *domain {
	holder := t.leaf[cores[0]]
	for _, core := range cores[1:] {
		for !holder.holds(t.leaf[core]) {
			holder = holder.parent
		}
	}
	return holder
}

func (d *domain) holds(other *domain) bool {
	for other != nil && other != d {
		other = other.parent
	}
	return other == d
}

func (d *domain) addCandidate(candidate int) {
	d.waiting = append(d.waiting, candidate)
	for ; d != nil; d = d.parent {
		d.pending++
	}
}

// take removes a pending candidate from the child that has the fewest for its
// share of the GPUs or, without byGPUs, of the cores.
func (d *domain) take(byGPUs bool) int {
	d.pending--
	d.taken++
	var best *domain
	for _, child := range d.children {
		if child.pending > 0 && (best == nil || child.hasFewerThan(best, byGPUs)) {
			best = child
		}
	}
	if best != nil {
		return best.take(byGPUs)
	}
	candidate := d.waiting[0]
	d.waiting = d.waiting[1:]
	return candidate
}

// hasFewerThan compares the candidates taken, in proportion to GPUs or cores.
func (d *domain) hasFewerThan(other *domain, byGPUs bool) bool {
	mine, theirs := int64(d.cores), int64(other.cores)
	if byGPUs {
		// Rounded, so that equal domains tie however their sums came about.
		mine, theirs = int64(math.Round(d.gpuWeight*(1<<20))), int64(math.Round(other.gpuWeight*(1<<20)))
	}
	return cmp.Or(cmp.Compare(int64(d.taken)*theirs, int64(other.taken)*mine), cmp.Compare(theirs, mine)) < 0
}
