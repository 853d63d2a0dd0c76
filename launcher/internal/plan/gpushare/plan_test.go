package gpushare

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

const gibibyte = 1 << 30

var (
	atOnce = Settings{Enabled: true}
	split  = Settings{Enabled: true, Split: true}
)

func nvidia(uuid string, index int, memory uint64) topology.GPU {
	return topology.GPU{Vendor: topology.NVIDIA, UUID: uuid, Index: index, Memory: memory}
}

func sharedBy(sharers int, gpus ...topology.GPU) partition.Partition {
	return partition.Partition{GPUs: gpus, GPUSharers: sharers}
}

func TestVariables(t *testing.T) {
	big := nvidia("GPU-a", 0, 80*gibibyte)
	for _, test := range []struct {
		settings           Settings
		part               partition.Partition
		inherited, visible string
		want               string
	}{
		{Settings{}, sharedBy(4, big), "", "GPU-a", ""},
		{Settings{}, sharedBy(4, big), "GOLAUNCH_GPU_SHARE=mps", "GPU-a", "SHARE"},
		{split, sharedBy(2, topology.GPU{Vendor: topology.AMD}), "", "", ""},
		{atOnce, sharedBy(4, big), "", "GPU-a", "SHARE=mps"},
		{split, sharedBy(4, big), "", "GPU-a", "SHARE=split PERCENTAGE=25 MEMORY=21474836480 LIMIT=GPU-a=20480M"},
		{split, sharedBy(3, big), "", "0", "SHARE=split PERCENTAGE=33 MEMORY=28632416256 LIMIT=GPU-a=27306M"},
		{split, sharedBy(2, big, nvidia("GPU-b", 1, 8*gibibyte)), "", "GPU-a,GPU-b", "SHARE=split PERCENTAGE=50 MEMORY=4294967296 LIMIT=GPU-a=4096M,GPU-b=4096M"},
		{split, sharedBy(2, nvidia("GPU-a", 0, 0)), "", "GPU-a", "SHARE=split PERCENTAGE=50"},
		{split, sharedBy(2, nvidia("", 3, 2*gibibyte)), "", "2,3", "SHARE=split PERCENTAGE=50 MEMORY=1073741824 LIMIT=1=1024M"},
		{split, sharedBy(2, nvidia("MIG-a", 3, 2*gibibyte)), "", "MIG-a", "SHARE=split PERCENTAGE=50 MEMORY=1073741824 LIMIT=0=1024M"},
		{split, sharedBy(2, big), EnvThreadPercent + "=50 " + EnvMemoryLimit + "=0=2G,1=4G", "GPU-a", "SHARE=split PERCENTAGE=25 MEMORY=1073741824 LIMIT=GPU-a=1024M"},
		{Settings{Enabled: true, Memory: gibibyte}, sharedBy(4, big), "", "GPU-a", "SHARE=mps MEMORY=1073741824 LIMIT=GPU-a=1024M"},
		{Settings{Enabled: true, Memory: gibibyte}, sharedBy(1, big), EnvMemoryLimit + "=0=512MB", "GPU-a", "SHARE=mps MEMORY=536870912 LIMIT=GPU-a=512M"},
	} {
		inherited := environ.List(strings.Fields(test.inherited))
		changes := test.settings.Within(inherited).Variables(&test.part, inherited, environ.List{"CUDA_VISIBLE_DEVICES=" + test.visible})
		short := strings.NewReplacer("GOLAUNCH_GPU_", "", EnvThreadPercent, "PERCENTAGE", EnvMemoryLimit, "LIMIT")
		if got := short.Replace(strings.Join(changes, " ")); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

// nodeOf gives each locale the GPUs of its list: a number, a UUID or "amd" for each.
func nodeOf(sharers int, memory uint64, lists ...string) Node {
	plan := &partition.NodePlan{}
	for id, list := range lists {
		part := sharedBy(sharers)
		for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) {
			gpu := nvidia(name, 0, memory)
			if _, _ = fmt.Sscan(name, &gpu.Index); name == "amd" {
				gpu.Vendor = topology.AMD
			}
			part.GPUs = append(part.GPUs, gpu)
		}
		plan.Partitions, plan.IDs = append(plan.Partitions, part), append(plan.IDs, id)
	}
	return Node{Host: "n1", Plan: plan, Changes: func(local int) []string { return []string{"CUDA_VISIBLE_DEVICES=" + lists[local]} }}
}

func TestDevices(t *testing.T) {
	for lists, want := range map[string]string{
		"GPU-b GPU-a GPU-b ": "GPU-b,GPU-a GPU-b,GPU-a GPU-b,GPU-a ",
		"MIG-a MIG-b GPU-c":  "MIG-a MIG-b GPU-c",
		"2 1 amd":            "0,1,2 0,1,2 ",
	} {
		node := nodeOf(1, 0, strings.Split(lists, " ")...)
		if got := strings.Join(atOnce.Devices(node.Plan, node.Changes), " "); got != want {
			t.Errorf("%q: got %q, want %q", lists, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	lacking := func(node Node) Node { node.Lacks = "no program"; return node }
	for _, test := range []struct {
		settings Settings
		nodes    []Node
		want     string
	}{
		{split, []Node{nodeOf(48, gibibyte, "GPU-a"), lacking(nodeOf(0, 0, ""))}, ""},
		{atOnce, []Node{nodeOf(1, 0, "0", "1")}, ""},
		{atOnce, []Node{nodeOf(49, 0, "GPU-a")}, "error: host n1: 49 locales share a GPU, and MPS takes at most 48"},
		{atOnce, []Node{nodeOf(1, 0, "MIG-a,MIG-b")}, "error: host n1: locale 0 sees a MIG instance beside"},
		{atOnce, []Node{nodeOf(1, 0, "GPU-a"), lacking(nodeOf(1, 0, "GPU-b"))}, "error: host n1: no program"},
		{atOnce, []Node{lacking(nodeOf(0, 0, ""))}, "error: host n1: no program"},
		{atOnce, []Node{nodeOf(0, 0, "")}, "no locale has an NVIDIA GPU"},
		{atOnce, []Node{nodeOf(1, 0, "GPU-a", "amd")}, "--gpu-share and --gpu-memory hold for NVIDIA GPUs only"},
		{atOnce, []Node{nodeOf(1, 0, "1")}, "so that the GPUs keep their numbers"},
		{split, []Node{nodeOf(2, 0, "GPU-a", "GPU-a")}, "--gpu-share split limits only the multiprocessors"},
		{Settings{Enabled: true, Memory: 5 * gibibyte}, []Node{nodeOf(2, 8*gibibyte, "GPU-a", "GPU-a")}, "--gpu-memory 5 GiB is more than a locale's part of the GPU's 8 GiB"},
	} {
		got, err := test.settings.Check(test.nodes)
		if exit.Code(err) == exit.Usage {
			got = []string{"error: " + err.Error()}
		}
		if test.want == "" && got != nil || test.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], test.want)) {
			t.Errorf("got %q, %v; want %q", got, err, test.want)
		}
	}
}

func TestParseSize(t *testing.T) {
	good := []string{"1536M", "1.5G", " 1.5 gib", "1.5GB", "1572864k", "1610612736", "1610612736B", "0.00146484375T"}
	for _, text := range slices.Concat(good, []string{"", "10", "0G", "-1G", "G", "10X", "1GG", "NaN", "infG", "9e9T", "50%"}) {
		bytes, err := ParseSize(text)
		if valid := slices.Contains(good, text); (err == nil) != valid || valid && bytes != 1536<<20 {
			t.Errorf("%q: got %d, %v", text, bytes, err)
		}
	}
}
