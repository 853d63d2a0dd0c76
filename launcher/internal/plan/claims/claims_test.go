package claims

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// take claims a shape of the node, and returns what the launcher then plans.
func take(t *testing.T, dir, source, nl string, r partition.Request) (cpusAndGPUs, warning string, claim *Part) {
	t.Helper()
	node, _, err := topology.Load(source)
	if err == nil {
		r.Shape, err = partition.ParseShape(nl)
	}
	if err != nil {
		t.Fatal(err)
	}
	layout, err := r.Layout(nil)
	if err != nil {
		t.Fatal(err)
	}
	answer, claim := (&Order{Request: layout.Node(0), Dir: dir}).Take(node)
	t.Cleanup(claim.Release)
	plan, err := layout.Plan([]*topology.Node{node}, []partition.Held{answer.Held})
	if err != nil {
		t.Fatal(err)
	}
	part := plan.Nodes[0].Partitions[0]
	cpusAndGPUs = part.CPUs.String()
	for _, gpu := range part.GPUs {
		cpusAndGPUs += fmt.Sprint(" gpu", gpu.Index)
	}
	return cpusAndGPUs, answer.Warning, claim
}

func TestEachJobTakesWhatIsLeft(t *testing.T) {
	type step struct {
		nl      string
		request partition.Request
		want    string
		shares  string
	}
	oneGPU := partition.Request{GPUsPerLocale: new(1)}
	small := partition.Request{CoresPerLocale: 6, GPUsPerLocale: new(1)}
	for source, steps := range map[string][]step{
		"numa:2 core:2 pu:2": {
			{"1x1c", partition.Request{SMT: partition.SMTOff}, "0", ""},
			{"1x1c", partition.Request{SMT: partition.SMTSplit}, "4", ""}, // not the idle thread 1
			{"1", partition.Request{CoresPerLocale: 2}, "2-3,6-7", ""},
			{"1x1numa", partition.Request{}, "0-3", "CPUs 0-3"},
		},
		"../../../../testdata/topologies/some-gpus.json": {
			{"1", small, "18-23 gpu1", ""},
			{"1x1gpu", partition.Request{}, "6-11 gpu0", ""},
			{"1", oneGPU, "0-5,12-17 gpu2", ""},
			{"1", small, "18-23 gpu1", "CPUs 18-23 and 1 of its GPUs"},
			{"1", small, "6-11 gpu0", "CPUs 6-11 and 1 of its GPUs"},
		},
	} {
		dir := t.TempDir()
		for i, s := range steps {
			got, warning, _ := take(t, dir, source, s.nl, s.request)
			if got != s.want || (warning == "") != (s.shares == "") || !strings.Contains(warning, s.shares) {
				t.Errorf("%s, job %d: got %s and %q; want %s and %q", source, i, got, warning, s.want, s.shares)
			}
		}
	}
}

func TestTroubleWithTheFolderIsAWarning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, _, claim := take(t, dir, "core:2", "1x1c", partition.Request{})
	folder, err := lockFolder(claim.claim.folder)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	for dir, want := range map[string]string{dir: "locked for", os.DevNull: EnvDir} {
		if got, warning, _ := take(t, dir, "core:2", "1x1c", partition.Request{}); got != "0" || !strings.Contains(warning, want) {
			t.Errorf("in %s: got CPU %s and %q", dir, got, warning)
		}
	}
}

func TestAListOfUUIDsLimitsOnlyTheHostThatHasThem(t *testing.T) {
	node := &topology.Node{GPUs: []topology.GPU{{Vendor: topology.NVIDIA, UUID: "GPU-a"}, {Vendor: topology.NVIDIA, UUID: "GPU-b", Index: 1}}}
	for list, want := range map[string]int{"1": 1, "5": 0, "GPU-b": 1, "GPU-elsewhere": 2} {
		order := Order{DeviceLists: []string{"CUDA_VISIBLE_DEVICES=" + list}}
		if got := len(order.DeviceLimit(node).GPUs); got != want {
			t.Errorf("%s leaves %d GPUs, want %d", list, got, want)
		}
	}
}

func TestNodesOfOtherSlurmJobsDoNotCount(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		job    string
		whole  bool
		want   []int
		shares bool
	}{{"1", false, []int{0}, false}, {"2", true, []int{0}, false}, {"1", true, []int{1}, false}, {"1", false, []int{0}, false}, {"1", true, []int{1}, true}} {
		chosen, warning, claim := (&NodeOrder{SlurmJob: c.job, Candidates: []string{"a", "b"}, Count: 1, WholeNodes: c.whole, Dir: dir}).Take()
		if t.Cleanup(claim.Release); !slices.Equal(chosen, c.want) || (warning != "") != c.shares {
			t.Errorf("%v: got %v and %q", c, chosen, warning)
		}
	}
}
