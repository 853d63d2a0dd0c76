package partition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/topology"
)

func load(t testing.TB, source string) *topology.Node {
	t.Helper()
	if strings.HasSuffix(source, ".json") {
		source = "../testdata/topologies/" + source
	}
	node, _, err := topology.Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func shape(text string) Shape {
	s, err := ParseShape(text)
	if err != nil {
		panic(err)
	}
	return s
}

// planOn plans on as many copies of a node as the request uses.
func planOn(node *topology.Node, r Request, availableNodes int) (*Plan, error) {
	count, err := r.Nodes(availableNodes)
	if err != nil {
		return nil, err
	}
	return Make(r, availableNodes, slices.Repeat([]*topology.Node{node}, count))
}

// outline writes each locale as CPUS, *THREADS if oversubscribed, gINDEX and
// /SHARERS for each GPU, and its NIC.
func outline(plan *Plan) string {
	var nodes []string
	for _, n := range plan.Nodes {
		var locales []string
		for _, p := range n.Partitions {
			text := p.CPUs.String()
			if p.Oversubscribed {
				text += fmt.Sprintf("*%d", p.Threads)
			}
			for _, gpu := range p.GPUs {
				text += fmt.Sprintf(" g%d/%d", gpu.Index, p.GPUSharers)
			}
			if p.NIC != nil {
				text += " " + p.NIC.Name
			}
			locales = append(locales, text)
		}
		nodes = append(nodes, strings.Join(locales, "; "))
	}
	return strings.Join(nodes, " | ")
}

func TestPlans(t *testing.T) {
	const twoSockets = "pack:2 numa:2 core:2 pu:1"
	for _, test := range []struct {
		name, source   string
		request        Request
		availableNodes int
		want, warnings string
	}{
		{"no -nl", twoSockets, Request{}, 2, "0-7 | 0-7", ""},
		{"no locale straddles a socket", "pack:2 core:64", Request{Shape: shape("6")}, 0, "0-20; 21-41; 42-62; 64-84; 85-105; 106-126", "2 cores are unused"},
		{"spread over sockets", twoSockets, Request{Shape: shape("1x2numa")}, 0, "0-1; 4-5", "4 cores are unused"},
		{"sockets inside NUMA domains", "numa:2 pack:2 core:2", Request{Shape: shape("1x2s")}, 0, "0-1; 4-5", "4 cores are unused"},
		{"remainder node", twoSockets, Request{Shape: shape("3"), PerNode: new(2)}, 0, "0-3; 4-7 | 0-3", "4 cores are unused on node 1"},
		{"spare nodes", "core:2", Request{Shape: shape("6")}, 5, "0; 1 | 0; 1 | 0; 1", "2 nodes are unused"},
		{"tally on each node", "core:3", Request{Shape: shape("2x"), PerNode: new(2)}, 0, "0; 1 | 0; 1", "1 core is unused on each of 2 nodes, 2 in all"},
		{"the shape overrides the flag", "core:2", Request{Shape: shape("1x2"), PerNode: new(0)}, 0, "0; 1", ""},
		{"no co-locales", "core:4", Request{Shape: shape("3"), PerNode: new(0)}, 2, "0-3*2; 0-3*2 | 0-3", ""},
		{"no co-locales, by nodes", "core:4", Request{Shape: shape("2x"), PerNode: new(0)}, 0, "0-3 | 0-3", ""},
		{"too many, inferred", "core:2", Request{Shape: shape("3")}, 0, "0-1*1; 0-1*1; 0-1*1", "3 locales on a node with 2 cores are oversubscribed: each gets them all"},
		{"a suffix counts for --oversubscribe", twoSockets, Request{Shape: shape("1xs"), Oversubscribe: true}, 0, "0-7*4; 0-7*4", ""},
		{"performance cores", "hybrid.json", Request{Shape: shape("2")}, 0, "0-5; 6-11", ""},
		{"efficiency cores", "hybrid.json", Request{Shape: shape("2"), CoreKind: EfficiencyCores}, 0, "12-15; 16-19", ""},
		{"domains with GPUs first", "some-gpus.json", Request{Shape: shape("1x2numa")}, 0, "6-11 g0/1 hsn0; 18-23 g1/1 hsn0", "12 cores are unused; 1 GPU is unused"},
		{"the GPUs that allow most cores", "some-gpus.json", Request{Shape: shape("1x2gpu")}, 0, "6-11 g0/1 hsn0; 18-23 g1/1 hsn0", "12 cores are unused; 1 GPU is unused"},
		{"the fastest NIC", "some-gpus.json", Request{Shape: shape("1xnic")}, 0, "12-17 g0/1 g1/1 g2/1 hsn0", "18 cores are unused"},
		{
			"only running locales share a GPU", "some-gpus.json", Request{Shape: shape("7"), PerNode: new(6)}, 0,
			"0-3 g1/2 hsn0; 4-5,10-11 g0/2 hsn0; 6-9 g0/2 hsn0; 12-15 g1/2 hsn0; 16-17,22-23 g2/2 hsn0; 18-21 g2/2 hsn0 | 0-3 g1/1 hsn0",
			"20 cores are unused on node 1; 2 GPUs are unused on node 1",
		},
	} {
		plan, err := planOn(load(t, test.source), test.request, test.availableNodes)
		if err != nil {
			t.Errorf("%s: %v", test.name, err)
			continue
		}
		if got, warnings := outline(plan), strings.Join(plan.Warnings, "; "); got != test.want || warnings != test.warnings {
			t.Errorf("%s:\n got %s (%s)\nwant %s (%s)", test.name, got, warnings, test.want, test.warnings)
		}
	}
}

func TestUnusedCoresOnALargeNode(t *testing.T) {
	node := load(t, "eight-gpus.json")
	for nl, want := range map[string]int{"17": 9, "1x1s": 64, "1x1numa": 112, "1x1llc": 120, "1x1c": 127} {
		plan, err := planOn(node, Request{Shape: shape(nl)}, 0)
		if want := fmt.Sprint(want, " cores are unused"); err != nil || !slices.Contains(plan.Warnings, want) {
			t.Errorf("-nl %s: %v, %v; want the warning %q", nl, plan, err, want)
		}
	}
}

func TestImpossiblePlans(t *testing.T) {
	farGPUs := load(t, "core:4")
	farGPUs.GPUs = slices.Repeat([]topology.GPU{{CPUs: topology.NewCPUSet(0)}}, 2)
	large := load(t, "eight-gpus.json")
	for _, test := range []struct {
		node           *topology.Node
		request        Request
		availableNodes int
		want           string
	}{
		{large, Request{Shape: shape("1x129")}, 0, "129 locales a core each: the node has 128 cores; ask for fewer, or share them with --oversubscribe"},
		{large, Request{Shape: shape("2"), PerNode: new(129)}, 0, "128 cores"},
		{large, Request{Shape: shape("1x3s")}, 0, "has 2 sockets"},
		{large, Request{Shape: shape("1x9gpu")}, 0, "has 8 GPUs"},
		{large, Request{Shape: shape("1x5nic")}, 0, "has 4 NICs"},
		{large, Request{CoreKind: EfficiencyCores}, 0, "no efficiency cores"},
		{load(t, "hybrid.json"), Request{Shape: shape("1x7")}, 0, "6 performance cores"},
		{load(t, "core:2"), Request{Shape: shape("1xllc")}, 0, "has 0 last-level caches"},
		{farGPUs, Request{Shape: shape("1xgpu")}, 0, "a core near it"},
		{large, Request{Shape: shape("2x")}, 0, "CHPL_RT_LOCALES_PER_NODE"},
		{large, Request{Shape: shape("2x4")}, 1, "needs 2 nodes, but only 1 is at hand"},
		{large, Request{Shape: shape("9"), PerNode: new(2)}, 4, "at 2 locales per node needs 5 nodes"},
		{large, Request{PerNode: new(-1)}, 0, "0 or more"},
		{large, Request{PerNode: new(8193)}, 0, "limit of 8192"},
		{large, Request{Shape: shape("8193")}, 0, "limit of 8192"},
		{large, Request{Shape: shape("65537"), PerNode: new(1)}, 0, "limit of 65536"},
		{large, Request{Shape: shape("65536x"), PerNode: new(17)}, 0, "limit of 1048576"},
		{large, Request{Shape: shape("65536xcore")}, 0, "limit of 1048576"},
		{load(t, "core:8193"), Request{Shape: shape("1xcore")}, 0, "limit of 8192"},
	} {
		if _, err := planOn(test.node, test.request, test.availableNodes); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("-nl %s: got %v; want an error with %q", test.request.Shape, err, test.want)
		}
	}
}

func TestEachNodeHasItsOwnTopology(t *testing.T) {
	large, small := load(t, "numa:3 core:2"), load(t, "numa:1 core:1")
	nodes := []*topology.Node{large, small, large}
	plan, err := Make(Request{Shape: shape("3xnuma")}, 3, nodes)
	if err != nil {
		t.Fatal(err)
	}
	if got := outline(plan); got != "0-1; 2-3; 4-5 | 0 | 0-1; 2-3; 4-5" || plan.Locales != 7 || plan.Nodes[2].FirstID != 4 {
		t.Errorf("got %s, of %d locales, the last node's from %d", got, plan.Locales, plan.Nodes[2].FirstID)
	}
	if &plan.Nodes[0].Partitions[0] != &plan.Nodes[2].Partitions[0] {
		t.Error("nodes with one topology should share their partitions")
	}
	_, err = Make(Request{Shape: shape("3x2")}, 3, nodes)
	if nodeErr, ok := errors.AsType[*NodeError](err); !ok || nodeErr.Node != 1 {
		t.Errorf("got %v; want an error about node 1", err)
	}
}

func TestOnlyEfficiencyCoresAllowed(t *testing.T) {
	node := load(t, "hybrid.json")
	node.Cores = node.Cores[6:]
	if plan, err := planOn(node, Request{}, 0); err != nil || outline(plan) != "12-19" {
		t.Errorf("got %v, %v; want CPUs 12-19", plan, err)
	}
}

func TestFastestNICs(t *testing.T) {
	const fabric, ethernet = topology.Fabric, topology.Ethernet
	for _, test := range []struct {
		nics []topology.NIC
		want []int
	}{
		{[]topology.NIC{{Class: ethernet}, {Class: fabric}, {Class: topology.RDMA}, {Class: fabric}}, []int{1, 3}},
		{[]topology.NIC{{Class: topology.OtherNIC}, {Class: ethernet}}, []int{1}},
		{[]topology.NIC{{Class: ethernet, Speed: 2000}, {Class: ethernet, Speed: 15753}, {Class: ethernet, Speed: 7876}, {Class: ethernet}}, []int{1, 2, 3}},
		{[]topology.NIC{{Class: fabric, Down: true}, {Class: topology.OtherNIC}}, []int{1}},
		{[]topology.NIC{{Class: fabric, Down: true}, {Class: ethernet, Down: true}}, []int{0}},
	} {
		m := machine{node: &topology.Node{NICs: test.nics}}
		if got := m.fastestNICs(); !slices.Equal(got, test.want) {
			t.Errorf("%+v: got %v, want %v", test.nics, got, test.want)
		}
	}
}

// withDevices spreads GPUs, and half as many NICs, evenly over a node's cores.
func withDevices(node *topology.Node, gpus int) *topology.Node {
	for cores := range slices.Chunk(node.Cores, len(node.Cores)/gpus) {
		near := (&topology.Node{Cores: cores}).CPUs()
		if node.GPUs = append(node.GPUs, topology.GPU{CPUs: near, Index: len(node.GPUs)}); len(node.GPUs)%2 == 0 {
			node.NICs = append(node.NICs, topology.NIC{CPUs: near, Class: topology.Fabric})
		}
	}
	return node
}

func BenchmarkMake(b *testing.B) {
	const usual, largest = "pack:2 numa:8 l3:2 core:8 pu:2", "pack:16 numa:4 l3:16 core:16 pu:1"
	for _, test := range []struct {
		source, nl string
		gpus       int
	}{
		{usual, "128", 16}, {usual, "100", 16}, {usual, "1xgpu", 16}, {usual, "10000x16", 16},
		{largest, "8192", 16}, {largest, "8192", 1024}, {largest, "5000", 1024}, {largest, "1x1000gpu", 1024},
	} {
		node, request := withDevices(load(b, test.source), test.gpus), Request{Shape: shape(test.nl)}
		b.Run(fmt.Sprintf("nl=%s/cores=%d/gpus=%d", test.nl, len(node.Cores), test.gpus), func(b *testing.B) {
			for b.Loop() {
				if _, err := planOn(node, request, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
