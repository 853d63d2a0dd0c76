package partition

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/topology"
	"pgregory.net/rapid"
)

// randomOptions draws a request and what other jobs hold. It returns the cores
// that are then free, worked out apart from the planner.
func randomOptions(t *rapid.T, node *topology.Node) (r Request, held Held, free *topology.Node) {
	r.SMT = rapid.SampledFrom([]SMT{SMTWhole, SMTOff, SMTSplit}).Draw(t, "smt")
	r.ReserveCores = rapid.IntRange(0, (len(node.Cores)-1)/2).Draw(t, "reserve")
	if rapid.Bool().Draw(t, "exact cores") {
		r.CoresPerLocale = rapid.IntRange(1, 6).Draw(t, "cores each")
	}
	if rapid.Bool().Draw(t, "exact GPUs") {
		r.GPUsPerLocale = new(rapid.IntRange(0, 2).Draw(t, "GPUs each"))
	}
	alone, err := planOn(node, Request{ReserveCores: r.ReserveCores}, 0)
	if err != nil {
		t.Fatal(err)
	}
	reserved := alone.Nodes[0].Reserved
	if got := coresIn(node, reserved); got != r.ReserveCores {
		t.Fatalf("%d cores are reserved", got)
	}
	busy := rapid.Bool().Draw(t, "other jobs")
	free = &topology.Node{}
	for _, core := range node.Cores {
		if busy && rapid.IntRange(0, 3).Draw(t, "core held") == 0 {
			held.CPUs = held.CPUs.Union(core.CPUs)
			continue
		}
		if overlap(core.CPUs, reserved) {
			continue
		}
		threads := map[SMT][]int{SMTOff: core.CPUs.List()[:1], SMTSplit: core.CPUs.List()}[r.SMT]
		if threads == nil {
			free.Cores = append(free.Cores, core)
		}
		for _, cpu := range threads {
			core.CPUs = topology.NewCPUSet(cpu)
			free.Cores = append(free.Cores, core)
		}
	}
	for i, gpu := range node.GPUs {
		if busy && i > 0 && rapid.Bool().Draw(t, "GPU held") {
			held.GPUs = append(held.GPUs, i)
		} else {
			free.GPUs = append(free.GPUs, gpu)
		}
	}
	return r, held, free
}

// planAround plans one node, and checks what holds for every plan that succeeds.
func planAround(t *rapid.T, node *topology.Node, r Request, held Held, free *topology.Node) ([]Partition, error) {
	l, err := r.Layout(nil)
	if err != nil {
		return nil, err
	}
	plan, err := l.Plan([]*topology.Node{node}, []Held{held})
	if err != nil {
		return nil, err
	}
	t.Log(outline(plan))
	var used topology.CPUSet
	var gpus []int
	parts := plan.Nodes[0].Partitions
	for i, p := range parts {
		switch each, exact := r.gpusEach(); {
		case overlap(used, p.CPUs) && !p.Oversubscribed:
			t.Fatalf("partition %d overlaps another", i)
		case !p.CPUs.SubsetOf(free.CPUs()):
			t.Fatalf("partition %d leaves the free CPUs %s", i, free.CPUs())
		case p.CPUs.Len() != coresIn(free, p.CPUs)*free.Cores[0].CPUs.Len():
			t.Fatalf("partition %d is not whole cores", i)
		case r.CoresPerLocale > 0 && coresIn(free, p.CPUs) != r.CoresPerLocale:
			t.Fatalf("partition %d has %d cores", i, coresIn(free, p.CPUs))
		case exact && (len(slices.Compact(slices.Clone(p.GPUs))) != each || p.GPUSharers > 1 && !r.Oversubscribe):
			t.Fatalf("partition %d should have %d GPUs of its own", i, each)
		}
		for _, gpu := range p.GPUs {
			if gpus = append(gpus, gpu.Index); !slices.Contains(free.GPUs, gpu) {
				t.Fatalf("partition %d has a GPU that is held", i)
			}
		}
		used = used.Union(p.CPUs)
	}

	// A node that gets its request as JSON must arrive at the same.
	var sent NodeRequest
	if text, err := json.Marshal(l.Node(0)); err != nil || json.Unmarshal(text, &sent) != nil {
		t.Fatalf("the request does not survive JSON: %s", text)
	}
	if r.SMT == SMTOff {
		used = wholeCores(node, used)
	}
	slices.Sort(gpus)
	if uses, err := sent.Uses(node, held); err != nil || uses.CPUs != used || !slices.Equal(uses.GPUs, slices.Compact(gpus)) {
		t.Fatalf("the node says that it uses %v, %v", uses, err)
	}
	return parts, nil
}

func TestOptionsGiveExactAndContainedPartitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := randomNode(t, rapid.Bool().Draw(t, "ragged"), 9)
		r, held, free := randomOptions(t, node)
		count := rapid.IntRange(1, 6).Draw(t, "locales")
		r.Shape = shape(fmt.Sprint("1x", count))
		each, _ := r.gpusEach()
		parts, err := planAround(t, node, r, held, free)
		if fits := count*max(r.CoresPerLocale, 1) <= len(free.Cores) && count*each <= len(free.GPUs); fits != (err == nil) {
			t.Fatalf("fits is %v, but the error is %v", fits, err)
		} else if !fits {
			return
		}
		size := r.CoresPerLocale
		if size == 0 {
			size = len(free.Cores) / count
		}
		if len(parts) != count || slices.ContainsFunc(parts, func(p Partition) bool { return p.Threads != size }) {
			t.Fatalf("want %d partitions of %d cores", count, size)
		}
		for l := range numLevels {
			inside, possible := 0, 0
			for _, domain := range domains(free, l) {
				inside += len(slices.DeleteFunc(slices.Clone(parts), func(p Partition) bool { return !p.CPUs.SubsetOf(domain) }))
				possible += coresIn(free, domain) / size
			}
			if inside != min(count, possible) {
				t.Fatalf("level %d holds %d partitions; it could hold %d", l, inside, min(count, possible))
			}
		}
		if each > 0 && count*each <= 4 {
			var near []topology.CPUSet
			for _, gpu := range free.GPUs {
				near = append(near, gpu.CPUs)
			}
			given := make([][]int, count)
			for i, p := range parts {
				for _, gpu := range p.GPUs {
					given[i] = append(given[i], slices.Index(free.GPUs, gpu))
				}
			}
			checkAssignment(t, node, parts, near, given, each)
		}
	})
}

func TestOptionsComposeWithSuffixesAndSharing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := randomNode(t, rapid.Bool().Draw(t, "ragged"), 6)
		r, held, free := randomOptions(t, node)
		suffix := rapid.SampledFrom([]string{"socket", "numa", "llc", "core", "gpu", "nic", ""}).Draw(t, "suffix")
		r.Shape = shape("1x" + rapid.SampledFrom([]string{"", "1", "2", "3", "9"}).Draw(t, "count") + suffix)
		r.Oversubscribe = rapid.IntRange(0, 2).Draw(t, "oversubscribe") == 0
		parts, err := planAround(t, node, r, held, free)
		l := slices.Index([]string{"socket", "numa", "llc"}, suffix)
		if err != nil || l < 0 || r.Oversubscribe {
			return
		}
		for _, domain := range domains(node, level(l)) {
			touching := slices.DeleteFunc(slices.Clone(parts), func(p Partition) bool { return !overlap(p.CPUs, domain) })
			if len(touching) > 1 || len(touching) == 1 && !touching[0].CPUs.SubsetOf(domain) {
				t.Fatalf("the %s with CPUs %s is not one partition's own", suffix, domain)
			}
		}
	})
}

func TestReservedCoresAreFirstInEvenlySpreadDomains(t *testing.T) {
	node, _, _ := topology.Load("pack:2 numa:2 l3:2 core:4")
	for count, want := range map[int]string{1: "0", 2: "0,16", 4: "0,8,16,24", 8: "0,4,8,12,16,20,24,28", 10: "0-1,4,8,12,16-17,20,24,28"} {
		plan, err := planOn(node, Request{ReserveCores: count}, 0)
		if err != nil || plan.Nodes[0].Reserved.String() != want || len(plan.Warnings) > 0 {
			t.Errorf("reserving %d: %v, %v; want %s and no warning", count, plan, err, want)
		}
	}
}

func TestImpossibleOptionsGiveBothNumbers(t *testing.T) {
	node, _, _ := topology.Load("../testdata/topologies/some-gpus.json")
	for want, r := range map[string]Request{
		"needs 25, and the node has 24 cores":                {Shape: shape("5"), CoresPerLocale: 5},
		"needs 24, and the node has 20 cores left":           {Shape: shape("4"), CoresPerLocale: 6, ReserveCores: 4},
		"needs 4, and the node has 3 GPUs":                   {Shape: shape("2"), GPUsPerLocale: new(2)},
		"needs 4, and the node has 3 GPUs; ask for fewer":    {Shape: shape("1x2gpu"), GPUsPerLocale: new(2)},
		"reserve 24 cores: the node has 24":                  {ReserveCores: 24},
		"7 cores each inside one NUMA domain: at most 6 fit": {Shape: shape("1x2numa"), CoresPerLocale: 7},
		"4 cores each near its own GPU: at most 3 fit":       {Shape: shape("1xgpu"), CoresPerLocale: 4},
		"hides them all": {Shape: shape("1xgpu"), GPUsPerLocale: new(0)},
	} {
		if _, err := planOn(node, r, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func BenchmarkPlanWithOptions(b *testing.B) {
	node, _, _ := topology.Load("../testdata/topologies/eight-gpus.json")
	r := Request{Shape: shape("8"), CoresPerLocale: 14, GPUsPerLocale: new(1), ReserveCores: 8, SMT: SMTSplit}
	for b.Loop() {
		if _, err := planOn(node, r, 0); err != nil {
			b.Fatal(err)
		}
	}
}
