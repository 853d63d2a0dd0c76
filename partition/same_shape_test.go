package partition_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// savedCluster returns the saved topologies of nodes that differ in their devices' names.
func savedCluster(t testing.TB, nodes int) []string {
	model, _, err := topology.Load("../testdata/topologies/eight-gpus.json")
	if err != nil {
		t.Fatal(err)
	}
	texts := make([]string, nodes)
	for i := range texts {
		node := *model
		node.GPUs, node.NICs = slices.Clone(node.GPUs), slices.Clone(node.NICs)
		for g := range node.GPUs {
			node.GPUs[g].UUID = fmt.Sprintf("GPU-%08x-0000-4000-8000-%012x", i, g)
		}
		node.NICs[0].Name = fmt.Sprintf("net%d", i%2)
		text, err := json.Marshal(node)
		if err != nil {
			t.Fatal(err)
		}
		texts[i] = string(text)
	}
	return texts
}

func planSaved(t testing.TB, shape string, texts []string) *partition.Plan {
	var decoder topology.Decoder
	nodes := make([]*topology.Node, len(texts))
	for i, text := range texts {
		var err error
		if nodes[i], err = decoder.Decode(text); err != nil {
			t.Fatal(err)
		}
	}
	parsed, err := partition.ParseShape(fmt.Sprint(len(nodes), "x", shape))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := partition.Make(partition.Request{Shape: parsed}, len(nodes), nodes)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestNodesOfOneShapeKeepTheirOwnDevices(t *testing.T) {
	texts := savedCluster(t, 3)
	for _, shape := range []string{"1", "4", "16", "gpu"} {
		plan := planSaved(t, shape, texts)
		for i, node := range plan.Nodes {
			alone := planSaved(t, shape, texts[i:i+1]).Nodes[0]
			if !reflect.DeepEqual(node.Partitions, alone.Partitions) || !reflect.DeepEqual(node.Topology, alone.Topology) {
				t.Errorf("%s: node %d is planned differently in a cluster and alone", shape, i)
			}
			if &node.Partitions[0].NUMA[0] != &plan.Nodes[0].Partitions[0].NUMA[0] {
				t.Errorf("%s: node %d was planned again", shape, i)
			}
			if last := len(node.Partitions) - 1; len(node.IDs) != last+1 || node.IDs[last] != i*(last+1)+last {
				t.Errorf("%s: node %d has IDs %v", shape, i, node.IDs)
			}
		}
	}
}

func BenchmarkDecodeAndPlan10240Nodes(b *testing.B) {
	texts := savedCluster(b, 10240)
	for b.Loop() {
		planSaved(b, "8", texts)
	}
}
