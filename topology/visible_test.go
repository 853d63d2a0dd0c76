package topology

import (
	"strings"
	"testing"
)

func TestVisible(t *testing.T) {
	node := &Node{GPUs: []GPU{
		{Model: "n0", Vendor: NVIDIA, UUID: "GPU-aa11", Index: 0},
		{Model: "n1", Vendor: NVIDIA, UUID: "GPU-aa22", Index: 1},
		{Model: "m0", Vendor: NVIDIA, UUID: "MIG-cc11", Parent: "GPU-bb11", Index: 3},
		{Model: "m1", Vendor: NVIDIA, UUID: "MIG-cc22", Parent: "GPU-bb11", Index: 3},
		{Model: "a0", Vendor: AMD, UUID: "GPU-dd11", Index: 0},
		{Model: "a1", Vendor: AMD, Index: 1},
		{Model: "a2", Vendor: AMD, Index: 2},
	}}
	visible := func(env ...string) string {
		var names []string
		for _, gpu := range node.Visible(environment(env...)).GPUs {
			names = append(names, gpu.Model)
		}
		return strings.Join(names, " ")
	}
	for list, want := range map[string]string{
		"": "", "-1": "", "NoDevFiles": "", "0-1": "", "GPU-": "",
		"1": "n1", "1, 0": "n0 n1", "1,1": "n1", "1,": "n1", "2,1": "n1",
		"1,4,0": "n1", "1,x,0": "n1",
		"GPU-aa2": "n1", "GPU-AA11,1": "n0 n1", "GPU-aa,0": "",
		"MIG-cc22": "m1", "3": "m0 m1", "GPU-bb": "m0 m1",
		"MIG-GPU-bb11/1/0": "m0", "MIG-GPU-bb/1/0,MIG-GPU-bb11/2/0,0": "n0 m0 m0", "MIG-GPU-ee/1/0": "", "MIG-GPU-bb11/1": "",
	} {
		same(t, "CUDA "+list, visible(cudaVisible+"="+list, rocrVisible+"="), want)
	}
	for env, want := range map[string]string{
		rocrVisible + "=2,0":                                              "a0 a2",
		rocrVisible + "=GPU-dd11,7,1":                                     "a0",
		hipVisible + "=1":                                                 "a1",
		rocrVisible + "=2,0 " + hipVisible + "=0":                         "a2",
		rocrVisible + "=2 " + hipVisible + "=2":                           "",
		rocrVisible + "=1,1,2":                                            "a1",
		cudaVisible + "=2":                                                "a2",
		cudaVisible + "=":                                                 "",
		cudaVisible + "=2 " + hipVisible + "=1":                           "a1",
		ordinalVisible + "=0,2":                                           "a0 a2",
		ordinalVisible + "=0,2 " + hipVisible + "=1,2":                    "a2",
		rocrVisible + "=2,1 " + cudaVisible + "=1":                        "a1",
		rocrVisible + "=2 " + cudaVisible + "=2 " + ordinalVisible + "=2": "a2",
	} {
		_, amd, _ := strings.Cut(" "+visible(strings.Fields(env)...), " a")
		same(t, env, amd, strings.TrimPrefix(want, "a"))
	}
	byPath := node.Visible(environment(cudaVisible + "=MIG-GPU-bb/2/0")).GPUs
	same(t, "an instance named by its path", byPath[0].UUID+" "+byPath[0].Parent, "MIG-GPU-bb11/2/0 GPU-bb11")
	if node.Visible(environment()) != node || len(node.GPUs) != 7 {
		t.Error("with no list, the node should be returned as it is")
	}
}
