package comm

import "slices"

// nodeFanOut is how many nodes' leaders report to one.
const nodeFanOut = 8

// tree is a locale's place on the collectives' way to locale 0: each node's
// locales report to its first, and those leaders form a tree.
type tree struct {
	parent   int // -1 for locale 0
	children []int
}

// newTree takes each locale's node, numbered in order of first appearance.
func newTree(id int, nodes []int) tree {
	node := nodes[id]
	if leader := slices.Index(nodes, node); leader != id {
		return tree{parent: leader}
	}
	t := tree{parent: -1}
	if node > 0 {
		t.parent = slices.Index(nodes, (node-1)/nodeFanOut)
	}
	// Other nodes come first, as they take longest to reach.
	for child := node*nodeFanOut + 1; child <= (node+1)*nodeFanOut; child++ {
		if leader := slices.Index(nodes, child); leader >= 0 {
			t.children = append(t.children, leader)
		}
	}
	for other := id + 1; other < len(nodes); other++ {
		if nodes[other] == node {
			t.children = append(t.children, other)
		}
	}
	return t
}

func (t tree) neighbours() []int {
	if t.parent < 0 {
		return t.children
	}
	return append([]int{t.parent}, t.children...)
}
