package partition

import (
	"errors"
	"fmt"
	"strings"
)

// CoreKind selects the cores of a hybrid CPU that locales run on.
type CoreKind int

// The zero CoreKind is the default.
const (
	PerformanceCores CoreKind = iota
	EfficiencyCores
	AllCores
)

// ParseCoreKind reads "performance", "efficiency" or "all", in any letter case.
func ParseCoreKind(text string) (CoreKind, error) {
	for kind := PerformanceCores; kind <= AllCores; kind++ {
		if strings.EqualFold(strings.TrimSpace(text), kind.String()) {
			return kind, nil
		}
	}
	return 0, fmt.Errorf("unknown core kind %.40q; use performance, efficiency or all", text)
}

// String returns the name that ParseCoreKind reads.
func (k CoreKind) String() string {
	switch k {
	case EfficiencyCores:
		return "efficiency"
	case AllCores:
		return "all"
	}
	return "performance"
}

// Request is what the user asked for.
type Request struct {
	Shape Shape
	// PerNode is --locales-per-node or CHPL_RT_LOCALES_PER_NODE, and nil if
	// neither is set. A count or a suffix after the x of Shape overrides it.
	PerNode       *int
	Oversubscribe bool
	CoreKind      CoreKind
}

// layout is a request resolved against the nodes at hand.
type layout struct {
	nodes    int
	locales  int  // 0 when each node's topology decides
	perNode  int  // L; 0 when each node's topology decides
	inferred bool // the user did not give L
	share    bool // locales that meet on a node share it
}

// Nodes returns how many of the nodes at hand the job uses. With atHand 0,
// there are as many as the shape asks for: one, for a bare count with no
// locales per node.
func (r Request) Nodes(atHand int) (int, error) {
	l, err := r.layout(atHand)
	return l.nodes, err
}

func (r Request) layout(atHand int) (layout, error) {
	l := layout{share: r.Oversubscribe}
	if r.PerNode != nil && r.Shape.perNode == 0 && r.Shape.unit == unitShare {
		if *r.PerNode < 0 {
			return layout{}, fmt.Errorf("locales per node must be 0 or more, not %d", *r.PerNode)
		}
		if *r.PerNode > MaxLocalesPerNode {
			return layout{}, tooMany(*r.PerNode, "locales on one node", MaxLocalesPerNode)
		}
		l.perNode = *r.PerNode
		l.share = l.share || l.perNode == 0
	}

	if r.Shape.nodes == 0 {
		l.locales = r.Shape.locales
		if r.Shape.IsZero() {
			l.locales = max(atHand, 1)
		}
		if l.perNode == 0 {
			l.perNode, l.inferred = ceilDiv(l.locales, max(atHand, 1)), true
		}
		l.nodes = ceilDiv(l.locales, l.perNode)
	} else {
		switch {
		case r.Shape.perNode > 0 || r.Shape.unit != unitShare:
			l.perNode = r.Shape.perNode
		case r.PerNode == nil:
			return layout{}, errors.New("-nl " + r.Shape.String() + " does not say how many locales each node runs; " +
				"add the number, as in " + r.Shape.String() + "4, or set --locales-per-node or CHPL_RT_LOCALES_PER_NODE")
		case l.perNode == 0:
			l.perNode = 1 // no co-locales
		}
		l.nodes, l.locales = r.Shape.nodes, r.Shape.nodes*l.perNode
	}

	switch {
	case l.locales > MaxLocales:
		return layout{}, tooMany(l.locales, "locales", MaxLocales)
	case l.perNode > MaxLocalesPerNode:
		return layout{}, fmt.Errorf("%w; use more nodes", tooMany(l.perNode, "locales on one node", MaxLocalesPerNode))
	case l.nodes > MaxNodes:
		return layout{}, tooMany(l.nodes, "nodes", MaxNodes)
	case atHand > 0 && l.nodes > atHand:
		return layout{}, fmt.Errorf("-nl %s%s needs %d nodes, but only %s at hand; ask for fewer, or add nodes with --hosts or Slurm",
			r.Shape, r.perNodeNote(l), l.nodes, counted(atHand, "is", "are"))
	}
	return l, nil
}

// perNodeNote explains a node count that the shape alone does not show.
func (r Request) perNodeNote(l layout) string {
	if r.Shape.nodes > 0 {
		return ""
	}
	return " at " + counted(l.perNode, "locale", "locales") + " per node"
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// counted writes a count and the words that agree with it.
func counted(count int, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}
