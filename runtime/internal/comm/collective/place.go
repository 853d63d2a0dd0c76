package collective

import "slices"

// nodeFanOut is how many nodes' leaders report to one.
const nodeFanOut = 8

// place is a locale's part in the paths of a team's messages. Each node's locales
// report to its first, the leader. The leaders form a tree, and also a ring.
type place struct {
	near    []int // the locales of this node
	leaders []int // of each node
	node    int   // this one's index in leaders

	parent   int   // -1 for locale 0
	children []int // the leaders below this one, and then its node's other locales
	branches int   // how many of those are leaders
}

// newPlace takes a number for each locale's node.
func newPlace(id int, nodes []int) place {
	p, seen := place{parent: -1}, map[int]bool{}
	for other, node := range nodes {
		if !seen[node] {
			seen[node], p.leaders = true, append(p.leaders, other)
		}
		if node == nodes[id] {
			p.near = append(p.near, other)
		}
	}
	if p.node = slices.Index(p.leaders, p.near[0]); !p.leads(id) {
		p.parent = p.near[0]
		return p
	}
	if p.node > 0 {
		p.parent = p.leaders[(p.node-1)/nodeFanOut]
	}
	// Other nodes come first, as they take longest to reach.
	below := p.leaders[min(p.node*nodeFanOut+1, len(p.leaders)):min((p.node+1)*nodeFanOut+1, len(p.leaders))]
	p.children, p.branches = slices.Concat(below, p.near[1:]), len(below)
	return p
}

func (p *place) leads(id int) bool { return p.near[0] == id }

// followers are the children on this node.
func (p *place) followers() []int { return p.children[p.branches:] }

// around returns the leaders at a distance in the ring: the one that this leader
// tells what it knows, and the one that it hears from.
func (p *place) around(distance int) (told, heard int) {
	nodes := len(p.leaders)
	if told = p.node - distance; told < 0 {
		told += nodes
	}
	if heard = p.node + distance; heard >= nodes {
		heard -= nodes
	}
	return p.leaders[told], p.leaders[heard]
}

// neighbours lists the locales that may wait for this one in an agreement.
func (p *place) neighbours() []int {
	all := slices.Clone(p.children)
	if p.parent >= 0 {
		all = append(all, p.parent)
	}
	for distance := 1; distance < len(p.leaders) && p.parent != p.near[0]; distance *= 2 {
		told, _ := p.around(distance)
		all = append(all, told)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
