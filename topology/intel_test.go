package topology

import (
	"fmt"
	"strings"
	"testing"
)

// intelNames writes each GPU as FLAT=COMPOSITE.
func intelNames(node *Node) string {
	var names []string
	for _, gpu := range node.GPUs {
		names = append(names, fmt.Sprintf("%d=%s", gpu.Index, gpu.Composite))
	}
	return strings.Join(names, " ")
}

// withTiles is intel.xml with two tiles on the first card, and built-in graphics.
func withTiles(t *testing.T) *Node {
	text := strings.Replace(sample(t, "intel.xml"), `osdev_type="5"></object>`,
		`osdev_type="5"><object type="OSDev" name="ze0.0" osdev_type="5"/><object type="OSDev" name="ze0.1" osdev_type="5"/></object>`, 1)
	text = strings.Replace(text, `<object type="PCIDev"`, `<object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0300 [8086:a780]"/><object type="PCIDev"`, 1)
	return mustLoad(t, fileWith(t, text))
}

func TestIntelCardsAndTilesInXML(t *testing.T) {
	same(t, "whole cards", intelNames(mustLoad(t, samples+"intel.xml")), "0=0 1=1")
	node := withTiles(t)
	same(t, "tiles", intelNames(node), "0=0.0 1=0.1 2=1")
	same(t, "built-in graphics", node.IntelGraphics, true)
	roundTrip(t, node, nil)
	roundTrip(t, node.Visible(environment(zeMask+"=1")), nil)
}

func TestVisibleIntel(t *testing.T) {
	node := withTiles(t)
	for env, want := range map[string]string{
		zeMask + "=":      "0=0.0 1=0.1 2=1",
		zeMask + "=1":     "1=0.1",
		zeMask + "=9,x,2": "2=1",
		zeMask + "=0.1,1": "1=0.1 2=1",
		zeMask + "=0 " + zeHierarchy + "=COMPOSITE":       "0=0.0 1=0.1",
		zeMask + "=0.1 " + zeHierarchy + "=FLAT":          "",
		zeMask + "=0,1 " + zePCIOrder + "=1":              "0=0.0",
		syclSelector + "=level_zero:gpu":                  "0=0.0 1=0.1 2=1",
		syclSelector + "=opencl:cpu;level_zero:2":         "2=1",
		syclSelector + "=*:gpu;!level_zero:0":             "1=0.1 2=1",
		syclSelector + "=level_zero:1 " + zeMask + "=1,2": "2=1",
	} {
		same(t, env, intelNames(node.Visible(environment(strings.Fields(env)...))), want)
	}
}

func TestAMDPartitionsInXML(t *testing.T) {
	text := sample(t, "amd-partitions.xml")
	for _, uuid := range []string{"a", "a", "b", "c"} {
		text = strings.Replace(text, `osdev_type="1"></object>`, `osdev_type="1"><info name="AMDUUID" value="`+uuid+`"/></object>`, 1)
	}
	var got []string
	for _, gpu := range mustLoad(t, fileWith(t, text)).GPUs {
		got = append(got, fmt.Sprint(gpu.Index, " ", gpu.CPUs, " ", gpu.UUID))
	}
	same(t, "partitions", got, []string{"0 0-1 ", "1 0-1 ", "2 2-3 GPU-000000000000000b", "3 2-3 GPU-000000000000000c"})
}

func TestNearestMemory(t *testing.T) {
	f := files{"proc/self/status": "Mems_allowed_list:\t0,8\nOther: 1\n"}
	for domain, distances := range map[int]string{0: "10 30 12 30", 1: "30 10 30 12", 4: "12 30 10 30", 8: "30 12 30 10"} {
		f[fmt.Sprintf("%snode%d/distance", nodeFolder, domain)] = distances
	}
	root := machineRoot(f.write(t))
	for _, c := range [][2][]int{{{0}, {0}}, {{1}, {8}}, {{0, 4}, {0}}, {{1, 4}, {0, 8}}, {{7}, {8}}} {
		same(t, fmt.Sprint(c[0]), root.nearestMemory(c[0]), c[1])
	}
}
