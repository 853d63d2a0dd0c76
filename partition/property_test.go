package partition

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/topology"
	"pgregory.net/rapid"
)

// TestMain fixes the property tests' seed and length; rapid's flags override them.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// randomNode nests the three levels in any order. With ragged, some cores are
// not allowed. GPUs and NICs are near one domain, or the whole node.
func randomNode(t *rapid.T, ragged bool, maxDevices int) *topology.Node {
	nesting := rapid.Permutation([]level{socketLevel, numaLevel, llcLevel}).Draw(t, "nesting")
	fanOut := rapid.SliceOfN(rapid.IntRange(1, 3), 3, 3).Draw(t, "fan-out")
	perLeaf, threads := rapid.IntRange(1, 5).Draw(t, "cores"), rapid.IntRange(1, 2).Draw(t, "threads")
	total := fanOut[0] * fanOut[1] * fanOut[2] * perLeaf
	node := &topology.Node{}
	for i := range total {
		if ragged && i > 0 && rapid.IntRange(0, 3).Draw(t, "drop") == 0 {
			continue
		}
		var ids [numLevels]int
		size := total
		for depth, l := range nesting {
			size /= fanOut[depth]
			ids[l] = i / size
		}
		node.Cores = append(node.Cores, topology.Core{
			CPUs: topology.NewCPUSet(i, i+(threads-1)*total), Socket: ids[socketLevel], NUMA: ids[numaLevel], LLC: ids[llcLevel],
		})
	}
	places := rapid.SampledFrom(slices.Concat(domains(node, socketLevel), domains(node, numaLevel), domains(node, llcLevel), []topology.CPUSet{node.CPUs()}))
	for i, near := range rapid.SliceOfN(places, 0, maxDevices).Draw(t, "GPUs") {
		node.GPUs = append(node.GPUs, topology.GPU{Index: i, CPUs: near})
	}
	for i, near := range rapid.SliceOfN(places, 0, maxDevices).Draw(t, "NICs") {
		node.NICs = append(node.NICs, topology.NIC{Name: fmt.Sprint(i), CPUs: near, Class: topology.Fabric})
	}
	return node
}

func domains(node *topology.Node, l level) []topology.CPUSet {
	sets := map[int]topology.CPUSet{}
	for _, c := range node.Cores {
		id := [numLevels]int{c.Socket, c.NUMA, c.LLC}[l]
		sets[id] = sets[id].Union(c.CPUs)
	}
	return slices.SortedFunc(maps.Values(sets), func(a, b topology.CPUSet) int { return a.First() - b.First() })
}

func coresIn(node *topology.Node, cpus topology.CPUSet) (count int) {
	for _, core := range node.Cores {
		if core.CPUs.SubsetOf(cpus) {
			count++
		}
	}
	return count
}

func overlap(a, b topology.CPUSet) bool { return !a.Intersect(b).IsEmpty() }

// mustPlan plans one node, and checks what holds for every exclusive plan.
func mustPlan(t *rapid.T, node *topology.Node, nl string) []Partition {
	plan, err := planOn(node, Request{Shape: shape(nl)}, 0)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := planOn(node, Request{Shape: shape(nl)}, 0); outline(again) != outline(plan) {
		t.Fatalf("planned as %s, then as %s", outline(plan), outline(again))
	}
	t.Log(outline(plan))
	parts := plan.Nodes[0].Partitions
	var used topology.CPUSet
	for i, p := range parts {
		cores := coresIn(node, p.CPUs)
		switch {
		case overlap(used, p.CPUs):
			t.Fatalf("partition %d overlaps another", i)
		case cores != p.Threads || p.CPUs.Len() != cores*node.Cores[0].CPUs.Len():
			t.Fatalf("partition %d is not %d whole cores", i, p.Threads)
		case i > 0 && p.CPUs.First() < parts[i-1].CPUs.First():
			t.Fatalf("partition %d is out of order", i)
		case (len(p.GPUs) == 0) != (len(node.GPUs) == 0) || (p.NIC == nil) != (len(node.NICs) == 0):
			t.Fatalf("partition %d lacks a device", i)
		}
		used = used.Union(p.CPUs)
	}
	return parts
}

func TestPartitionsAreEqualAndContained(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ragged := rapid.Bool().Draw(t, "ragged")
		node := randomNode(t, ragged, rapid.SampledFrom([]int{0, 9}).Draw(t, "devices"))
		count := rapid.IntRange(1, len(node.Cores)).Draw(t, "locales")
		parts, size := mustPlan(t, node, fmt.Sprint("1x", count)), len(node.Cores)/count
		if len(parts) != count || slices.ContainsFunc(parts, func(p Partition) bool { return p.Threads != size }) {
			t.Fatalf("want %d partitions of %d cores", count, size)
		}
		for l := range numLevels {
			var inside []int
			total, possible := 0, 0
			for _, domain := range domains(node, l) {
				held := len(slices.DeleteFunc(slices.Clone(parts), func(p Partition) bool { return !p.CPUs.SubsetOf(domain) }))
				inside, total, possible = append(inside, held), total+held, possible+coresIn(node, domain)/size
			}
			if total != min(count, possible) {
				t.Fatalf("level %d holds %d partitions; it could hold %d", l, total, min(count, possible))
			}
			if !ragged && len(node.GPUs) == 0 && slices.Max(inside)-slices.Min(inside) > 1 {
				t.Fatalf("level %d is filled unevenly: %v", l, inside)
			}
		}
	})
}

func TestSuffixesGiveWholeObjects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := randomNode(t, true, 4)
		l := rapid.SampledFrom([]level{socketLevel, numaLevel, llcLevel}).Draw(t, "level")
		objects := domains(node, l)
		count := rapid.IntRange(1, len(objects)).Draw(t, "locales")
		parts := mustPlan(t, node, fmt.Sprint("1x", count, []string{"socket", "numa", "llc"}[l]))
		if len(parts) != count || slices.ContainsFunc(parts, func(p Partition) bool { return !slices.Contains(objects, p.CPUs) }) {
			t.Fatalf("want %d of %v", count, objects)
		}
	})
}

// penalty restates the order of distances: leaving a partition's CPUs is worse
// than any number of steps further out, and so on.
func penalty(node *topology.Node, part, device topology.CPUSet) int {
	together := func(l level) bool {
		return slices.ContainsFunc(domains(node, l), func(d topology.CPUSet) bool { return overlap(d, part) && overlap(d, device) })
	}
	switch {
	case overlap(part, device):
		return 0
	case together(numaLevel):
		return 10000
	case together(socketLevel):
		return 10100
	}
	return 10101
}

// checkAssignment compares a assignment with every even one.
func checkAssignment(t *rapid.T, node *topology.Node, parts []Partition, devices []topology.CPUSet, given [][]int, each int) {
	if len(devices) == 0 {
		return
	}
	penalties, loads, got := make([][]int, len(parts)), make([]int, len(devices)), 0
	for i, p := range parts {
		for _, device := range devices {
			penalties[i] = append(penalties[i], penalty(node, p.CPUs, device))
		}
		if len(given[i]) != each {
			t.Fatalf("partition %d has %d devices, not %d", i, len(given[i]), each)
		}
		for _, device := range given[i] {
			loads[device]++
			got += penalties[i][device]
		}
	}
	even := func() bool { return slices.Max(loads)-slices.Min(loads) <= 1 }
	if !even() {
		t.Fatalf("uneven loads %v", loads)
	}
	clear(loads)
	seats, best := len(parts)*each, math.MaxInt
	var try func(seat, total int)
	try = func(seat, total int) {
		if seat == seats && even() {
			best = min(best, total)
		}
		for device := range devices {
			if seat < seats && total < best && loads[device] < ceilDiv(seats, len(devices)) {
				loads[device]++
				try(seat+1, total+penalties[seat/each][device])
				loads[device]--
			}
		}
	}
	if try(0, 0); got != best {
		t.Fatalf("the assignment's penalty is %d; %d is possible", got, best)
	}
}

func TestAssignmentsMatchBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := randomNode(t, true, 6)
		count := rapid.IntRange(1, min(len(node.Cores), 7)).Draw(t, "locales")
		parts := mustPlan(t, node, fmt.Sprint("1x", count))
		var gpus, nics []topology.CPUSet
		for _, gpu := range node.GPUs {
			gpus = append(gpus, gpu.CPUs)
		}
		for _, nic := range node.NICs {
			nics = append(nics, nic.CPUs)
		}
		givenGPUs, givenNICs := make([][]int, count), make([][]int, count)
		for i, p := range parts {
			for _, gpu := range p.GPUs {
				givenGPUs[i] = append(givenGPUs[i], gpu.Index)
			}
			if p.NIC != nil {
				givenNICs[i] = []int{slices.Index(node.NICs, *p.NIC)}
			}
		}
		checkAssignment(t, node, parts, gpus, givenGPUs, max(len(gpus)/count, 1))
		checkAssignment(t, node, parts, nics, givenNICs, 1)
	})
}

// mostCoresNear tries every choice of count GPUs. By Hall's theorem, a choice
// allows as many cores each as its most crowded subset does.
func mostCoresNear(node *topology.Node, count int) (most int) {
	share := make([]int, 1<<len(node.GPUs))
	share[0] = math.MaxInt
	for choice := 1; choice < len(share); choice++ {
		var near topology.CPUSet
		chosen := 0
		share[choice] = math.MaxInt
		for i, gpu := range node.GPUs {
			if choice&(1<<i) != 0 {
				near, chosen = near.Union(gpu.CPUs), chosen+1
				share[choice] = min(share[choice], share[choice&^(1<<i)])
			}
		}
		if share[choice] = min(share[choice], coresIn(node, near)/chosen); chosen == count {
			most = max(most, share[choice])
		}
	}
	return most
}

func TestGPUSuffixMatchesBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := randomNode(t, true, 6)
		count := rapid.IntRange(1, max(len(node.GPUs), 1)).Draw(t, "locales")
		nl, want := fmt.Sprint("1x", count, "gpu"), mostCoresNear(node, count)
		if want == 0 {
			if _, err := planOn(node, Request{Shape: shape(nl)}, 0); err == nil {
				t.Fatal("an impossible plan was made")
			}
			return
		}
		for i, p := range mustPlan(t, node, nl) {
			if p.Threads != want || len(p.GPUs) != 1 || p.GPUSharers != 1 || !p.CPUs.SubsetOf(p.GPUs[0].CPUs) {
				t.Fatalf("partition %d should have a GPU of its own and %d cores near it", i, want)
			}
		}
	})
}
