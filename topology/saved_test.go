package topology

import (
	"bytes"
	"encoding/json"
	"testing"
)

// Users keep saved topologies, so neither this test nor its file may change.
func TestFormat1StaysReadable(t *testing.T) {
	const whole = "GPU-2b3c4d11-0000-4000-8000-000000000001"
	mig := func(uuid string) GPU {
		return GPU{PCI: "0000:65:00.0", Vendor: NVIDIA, UUID: uuid, CPUs: cpus("2-3,6-7"), Index: 1,
			Parent: whole, Model: "Example GPU MIG 3g.40gb", Memory: 40 << 30}
	}
	same(t, "format1.json", mustLoad(t, samples+"format1.json"), &Node{
		Model: "Example processor",
		Cores: []Core{
			{CPUs: cpus("0,4"), Kind: Performance},
			{CPUs: cpus("1,5"), Kind: Performance},
			{CPUs: cpus("2,6"), Socket: 1, NUMA: 8, LLC: 1, Kind: Performance},
			{CPUs: cpus("3,7"), Socket: 1, NUMA: 8, LLC: 1, Kind: Performance},
			{CPUs: cpus("8"), Socket: 1, NUMA: Unknown, LLC: Unknown, Kind: Efficiency},
		},
		GPUs: []GPU{
			{PCI: "0000:17:00.0", Vendor: NVIDIA, UUID: "GPU-1a2b3c00-0000-4000-8000-000000000000", CPUs: cpus("0-1,4-5"), Model: "Example GPU", Memory: 80 << 30},
			mig("MIG-3c4d5e22-0000-4000-8000-000000000002"),
			mig("MIG-4d5e6f33-0000-4000-8000-000000000003"),
			{PCI: "10000:01:00.0", Vendor: AMD, UUID: "GPU-0123456789abcdef", CPUs: cpus("0-8")},
		},
		NICs: []NIC{
			{PCI: "0000:18:00.0", Name: "mlx5_0", CPUs: cpus("0-1,4-5"), Class: Fabric, Speed: 31507, Model: "Example adapter"},
			{PCI: "0000:66:00.0", Name: "mlx5_1", CPUs: cpus("2-3,6-7"), Class: RDMA, Speed: 15753, Down: true},
			{PCI: "0000:67:00.0", Name: "eno1", CPUs: cpus("2-3,6-7"), Class: Ethernet},
			{PCI: "0000:68:00.0", CPUs: cpus("2-3,6-7"), Class: OtherNIC},
		},
	})
}

func TestSavingLosesNothing(t *testing.T) {
	var want bytes.Buffer
	if err := json.Compact(&want, []byte(sample(t, "format1.json"))); err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]string{
		samples + "format1.json": want.String(),
		"pu:1":                   `{"format":1,"cores":[{"cpus":"0","socket":0,"numa":0,"llc":-1,"kind":"performance"}],"gpus":[],"nics":[]}`,
	} {
		got, err := json.Marshal(mustLoad(t, source))
		if err != nil {
			t.Fatal(err)
		}
		same(t, source, string(got), want)
	}
}

func TestWrittenByHand(t *testing.T) {
	node, warnings, err := Load(fileWith(t, `{"format": 1, "later": [1], "nodes": [{}, {}],
		"cores": [{"cpus": "0"}, {"cpus": "1", "kind": "Efficiency"}],
		"gpus": [{"pci": "C1:00.0", "vendor": "NVIDIA", "cpus": "1-9"}, {"pci": "00000000:03:00.0", "vendor": "nvidia"}],
		"nics": [{"pci": "04:00.0", "name": "eth0\u001b"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	same(t, "cores", outline(node), "0/0/0/0 1/0/0/0e")
	same(t, "GPUs", node.GPUs, []GPU{
		{PCI: "0000:03:00.0", Vendor: NVIDIA, CPUs: cpus("0-1")},
		{PCI: "0000:c1:00.0", Vendor: NVIDIA, CPUs: cpus("1"), Index: 1},
	})
	same(t, "NICs", node.NICs, []NIC{{PCI: "0000:04:00.0", Name: "eth0", CPUs: cpus("0-1"), Class: Ethernet}})
	same(t, "warnings", warnings, []string{"the saved topology describes 2 nodes; planning on the first"})
}

func TestUnmarshalValidates(t *testing.T) {
	refused(t, json.Unmarshal([]byte(`{"format":1,"cores":[{"cpus":"0"},{"cpus":"0"}]}`), new(Node)), "also in")
}
