package wire

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAJobMapSurvivesPacking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.StringMatching(`(n|10\.0\.|)(0{0,2}[0189]{0,2}|99999999999[89])(\.x|)`), 1, 12).Draw(t, "hosts")
		nodeOf := rapid.SliceOf(rapid.IntRange(0, len(hosts)-1)).Draw(t, "nodeOf")
		packed := (&JobMap{Hosts: hosts, Rounds: Rounds(nodeOf)}).Pack()
		if got := packed.Unpack(); !slices.Equal(got.Hosts, hosts) || !slices.Equal(got.NodeOf(), nodeOf) {
			t.Fatalf("got hosts %q and nodes %v", got.Hosts, got.NodeOf())
		}
	})
}

func TestALargeClustersMapIsSmall(t *testing.T) {
	const nodes, each = 10240, 8
	var hosts []string
	var block, cyclic []int
	for node := range nodes {
		hosts = append(hosts, fmt.Sprintf("nid%d.cluster", node))
	}
	for id := range nodes * each {
		block, cyclic = append(block, id/each), append(cyclic, id%nodes)
	}
	for _, nodeOf := range [][]int{block, cyclic} {
		if size := len(Encode(7, &Start{Job: (&JobMap{Hosts: hosts, Rounds: Rounds(nodeOf)}).Pack()})); size > 200 {
			t.Errorf("it takes %d bytes", size)
		}
	}
}
