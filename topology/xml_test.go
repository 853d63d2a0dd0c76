package topology

import (
	"fmt"
	"strings"
	"testing"
)

func TestXMLFormatsAgree(t *testing.T) {
	for _, name := range []string{"small-v1.xml", "small-v2.xml", "small-v3.xml"} {
		node := mustLoad(t, samples+name)
		first, second := cpus("1-2,7-8"), cpus("3-5,9-10")
		same(t, name, outline(node), "1,7/0/0/0 2,8/0/0/0 3,9/1/8/1 4,10/1/8/1 5/1/8/1")
		same(t, name, node.Model, "Example processor")
		same(t, name, node.GPUs, []GPU{
			{PCI: "0000:17:00.0", Vendor: NVIDIA, UUID: "GPU-1a2b3c00-0000-4000-8000-000000000000", CPUs: first, Model: "Example GPU"},
			{PCI: "0000:65:00.0", Vendor: AMD, UUID: "GPU-0123456789abcdef", CPUs: second},
		})
		same(t, name, node.NICs, []NIC{
			{PCI: "0000:03:00.0", Name: "eno1", Interface: "eno1", CPUs: first, Class: Ethernet, Speed: 1000},
			{PCI: "0000:66:00.0", Name: "mlx5_0", Interface: "ib0", CPUs: second, Class: Fabric, Speed: 15753},
		})
	}
}

func object(kind, mask, more string) string {
	return fmt.Sprintf("<object type=%q cpuset=%q %s/>", kind, mask, more)
}

func kindOf(mask, rank string, infos ...string) string {
	text := fmt.Sprintf("<cpukind cpuset=%q forced_efficiency=%q>", mask, rank)
	for _, info := range infos {
		name, value, _ := strings.Cut(info, "=")
		text += fmt.Sprintf("<info name=%q value=%q/>", name, value)
	}
	return text + "</cpukind>"
}

func TestOddMachinesInXML(t *testing.T) {
	for _, test := range []struct{ name, objects, kinds, want string }{
		{name: "only CPUs", want: "0/0/0/-1 1/0/0/-1 2/0/0/-1"},
		{
			name:    "sockets with one number",
			objects: object("Package", "0x1", `os_index="-1"`) + object("Package", "0x6", `os_index="-1"`),
			want:    "0/0/0/-1 1/1/0/-1 2/1/0/-1",
		},
		{
			name:    "nested memories, and a CPU with none",
			objects: object("NUMANode", "0x3", `os_index="5"`) + object("NUMANode", "0x1", `os_index="7"`),
			want:    "0/0/7/-1 1/0/5/-1 2/0/-1/-1",
		},
		{
			name:    "HBM is a domain only where nothing else is",
			objects: object("NUMANode", "0x3", `os_index="3"`) + object("NUMANode", "0x6", `os_index="1" subtype="HBM"`),
			want:    "0/0/3/-1 1/0/3/-1 2/0/1/-1",
		},
		{
			name: "an L2 stands in for a missing L3, and other caches do not",
			objects: object("L3Cache", "0x1", "") + object("L2Cache", "0x2", "") + object("MemCache", "0x7", `depth="3"`) +
				object("L4Cache", "0x7", `depth="4"`) + object("Cache", "0x4", `depth="2" cache_type="2"`),
			want: "0/0/0/0 1/0/0/1 2/0/0/-1",
		},
		{
			name:  "Intel core types",
			kinds: kindOf("0x1", "", "CoreType=IntelCore") + kindOf("0x6", "", "CoreType=IntelAtom"),
			want:  "0/0/0/-1 1/0/0/-1e 2/0/0/-1e",
		},
		{
			name:  "favoured cores are one kind",
			kinds: kindOf("0x1", "2", "FrequencyMaxMHz=5200") + kindOf("0x2", "1", "FrequencyMaxMHz=5000") + kindOf("0x4", "0", "FrequencyMaxMHz=3900"),
			want:  "0/0/0/-1 1/0/0/-1 2/0/0/-1e",
		},
		{
			name:  "capacity outranks frequency",
			kinds: kindOf("0x1", "", "LinuxCapacity=400", "FrequencyMaxMHz=3000") + kindOf("0x6", "", "LinuxCapacity=1024", "FrequencyMaxMHz=2000"),
			want:  "0/0/0/-1e 1/0/0/-1 2/0/0/-1",
		},
		{name: "ranks alone", kinds: kindOf("0x3", "0") + kindOf("0x4", "1"), want: "0/0/0/-1e 1/0/0/-1e 2/0/0/-1"},
	} {
		text := `<topology version="2.0"><object type="Machine" cpuset="0x7">` + test.objects +
			object("PU", "0x1", "") + object("PU", "0x2", "") + object("PU", "0x4", "") + "</object>" + test.kinds + "</topology>"
		same(t, test.name, outline(mustLoad(t, fileWith(t, text))), test.want)
	}
}

func TestNICClasses(t *testing.T) {
	for _, test := range []struct {
		name string
		id   pciID
		rdma bool
		want NICClass
	}{
		{"Omni-Path", pciID{0x0208, 0x8086, 0x24f0}, false, Fabric},
		{"early InfiniBand", pciID{0x0c06, 0x1077, 0x7322}, false, Fabric},
		{"ConnectX-3", pciID{0x0280, pciMellanox, 0x1003}, false, Fabric},
		{"Slingshot", pciID{0x0200, pciCray, 0x0501}, false, Fabric},
		{"EFA", pciID{0x0200, pciAmazon, 0xefa1}, false, Fabric},
		{"ENA", pciID{0x0200, pciAmazon, 0xec20}, false, Ethernet},
		{"RoCE", pciID{0x0200, 0x14e4, 0x1750}, true, RDMA},
		{"wireless", pciID{0x0280, 0x8086, 0x2723}, false, OtherNIC},
	} {
		if got := test.id.nicClass(test.rdma); !test.id.isNIC() || got != test.want {
			t.Errorf("%s: a NIC: %t, of class %s; want %s", test.name, test.id.isNIC(), got, test.want)
		}
	}
}
