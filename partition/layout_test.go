package partition

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/topology"
)

// numbering writes each node as its locales' IDs and their size, then the warnings.
func numbering(l *Layout, err error) string {
	node, _, _ := topology.Load("core:12")
	var plan *Plan
	if err == nil {
		plan, err = l.Plan(slices.Repeat([]*topology.Node{node}, l.Nodes()), nil)
	}
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, n := range plan.Nodes {
		words = append(words, fmt.Sprintf("%v/%d", n.IDs, n.Partitions[0].Threads))
	}
	return strings.Join(append(words, plan.Warnings...), " ")
}

func TestSlotsAndOrder(t *testing.T) {
	type hosts = []Host
	oneAndThree := hosts{{"a", 1, 0}, {"b", 3, 0}}
	for _, c := range []struct {
		hosts hosts
		nl    string
		order Order
		want  string
	}{
		{oneAndThree, "4", 0, "[0]/12 [1 2 3]/4"},
		{oneAndThree, "3", 0, "[0]/12 [1 2]/6"},
		{oneAndThree, "2", 0, "[0]/12 [1]/12"},
		{oneAndThree, "1", 0, "[0]/12 1 node is unused"},
		{oneAndThree, "slots", 0, "[0]/12 [1 2 3]/4"},
		{oneAndThree, "6", 0, "[0 1]/6 [2 3 4 5]/3 host a runs 2 locales, but has 1 slot (and so on, for 1 more host)"},
		{oneAndThree, "2x2", 0, "[0 1]/6 [2 3]/6 host a runs 2 locales, but has 1 slot"},
		{hosts{{"a", 3, 0}, {"b", 1, 0}, {"c", 2, 0}}, "slots", CyclicOrder, "[0 3 5]/4 [1]/12 [2 4]/6"},
		{hosts{{"a", 8, 0}, {"b", 8, 0}, {"c", 8, 0}}, "4", 0, "[0 1]/6 [2]/12 [3]/12"},
		{hosts{{"a", 8, 0}, {"b", 8, 0}}, "3", 0, "[0 1]/6 [2]/6 6 cores are unused on node 1"},
		{hosts{{"a", 1, 0}, {"b", 0, 0}}, "5", 0, "[0]/12 [1 2 3 4]/3"},
		{hosts{{"a", 2, 0}, {"b", 0, 0}}, "slots", 0, "[0 1]/6 [2]/12 host b has no count of slots, so -nl slots runs one locale there"},
		{hosts{{"a", 1, 1}, {"b", 1, 0}}, "4", 0, "[0]/12 [1 2 3]/4 host b runs 3 locales, but has 1 slot"},
		{hosts{{"a", 1, 1}, {"b", 1, 2}}, "4", 0, "cannot run 4 locales: the hosts' max_slots allow 3; ask for fewer, or raise max_slots"},
		{hosts{{"a", 0, 2}}, "1xcore", 0, "cannot run 12 locales on host a: its max_slots is 2; ask for fewer, or raise max_slots"},
		{make(hosts, 3), "socket", 0, "[0]/12 [1]/12 [2]/12"},
		{nil, "socket", 0, "[0]/12"},
		{hosts{{"a", 0, 2}}, "core", 0, "cannot run 12 locales on host a: its max_slots is 2; ask for fewer, or raise max_slots"},
		{make(hosts, 3), "4", 0, "[0 1]/6 [2 3]/6 1 node is unused"},
		{make(hosts, 2), "2x3", CyclicOrder, "[0 2 4]/4 [1 3 5]/4"},
	} {
		if got := numbering(Request{Shape: shape(c.nl), Order: c.order}.Layout(c.hosts)); got != c.want {
			t.Errorf("-nl %s on %v:\n got %s\nwant %s", c.nl, c.hosts, got, c.want)
		}
	}
}

func TestASchedulersPlacementStandsUnlessOrderIsGiven(t *testing.T) {
	for order, want := range map[Order]string{
		DefaultOrder: "[0 1 4]/4 [2 3]/6", BlockOrder: "[0 1 2]/4 [3 4]/6", CyclicOrder: "[0 2 4]/4 [1 3]/6",
	} {
		if got := numbering(Request{Order: order}.LayoutAs(make([]Host, 2), []int{0, 0, 1, 1, 0})); got != want {
			t.Errorf("order %d: got %s, want %s", order, got, want)
		}
	}
}
