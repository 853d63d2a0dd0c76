package hwloc

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/topology"
)

func load(t *testing.T, source string) *topology.Node {
	t.Helper()
	node, _, err := topology.Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func TestHwlocReadsTheNodeThatItIsGiven(t *testing.T) {
	testenv.Need(t, "lstopo-no-graphics")
	for _, shape := range []string{
		"package:1 numa:1 core:1 pu:1",
		"package:2 numa:2 l3:2 core:5 pu:2(indexes=2*40:1*2)",
		"package:2 l3:1 numa:2 core:3 pu:1",
		"numa:1 package:2 core:2 pu:4",
	} {
		node, dir := load(t, shape), t.TempDir()
		ours, theirs := filepath.Join(dir, "ours.xml"), filepath.Join(dir, "theirs.xml")
		if err := os.WriteFile(ours, []byte(XML(node)), 0o600); err != nil {
			t.Fatal(err)
		}
		lstopo := exec.Command("lstopo-no-graphics", "--input", ours, theirs)
		lstopo.Env = []string{"HWLOC_DEBUG_CHECK=1", "HWLOC_XML_VERBOSE=1", "HWLOC_HIDE_ERRORS=0"}
		if complaints, err := lstopo.CombinedOutput(); err != nil || len(complaints) > 0 {
			t.Fatalf("%s: %v\n%s", shape, err, complaints)
		}
		if diff := cmp.Diff(node.Cores, load(t, theirs).Cores); diff != "" {
			t.Error(shape, diff)
		}
	}
}

func TestRanksLookForThemselvesWhereANodeSaysTooLittle(t *testing.T) {
	for name, change := range map[string]func(*topology.Node){
		"a fast NIC":             func(n *topology.Node) { n.NICs = []topology.NIC{{Class: topology.Fabric}} },
		"no NUMA domain":         func(n *topology.Node) { n.Cores[0].NUMA = topology.Unknown },
		"a cache that straddles": func(n *topology.Node) { n.Cores[2].LLC, n.Cores[3].LLC = 9, 9 },
	} {
		node := load(t, "package:2 numa:1 l3:1 core:3 pu:1")
		if change(node); XML(node) != "" {
			t.Errorf("a node with %s was described", name)
		}
	}
}
