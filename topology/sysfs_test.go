package topology

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// twoSockets is the sysfs of 2 sockets of 2 cores of 2 threads. The sockets
// take CPU numbers in turn, and each is a NUMA node with an L3.
func twoSockets() files {
	f := files{
		cpuFolder + "online":           "0-7\n",
		nodeFolder + "node0/cpumap":    "00000055\n\x00",
		nodeFolder + "node8/cpulist":   "1,3,5,7\n",
		nodeFolder + "node250/cpulist": "\n",
	}
	for cpu := range 8 {
		socket, core := fmt.Sprintf("%x\n", 0x55<<(cpu%2)), fmt.Sprintf("%x\n", 0x11<<(cpu%4))
		for name, text := range (files{
			"topology/thread_siblings": core, "topology/core_siblings": socket, "topology/core_id": "0", "topology/physical_package_id": "-1",
			"cache/index2/level": "2", "cache/index2/shared_cpu_map": core,
			"cache/index3/level": "3", "cache/index3/shared_cpu_map": socket,
			"cache/index4/level": "4", "cache/index4/shared_cpu_map": "ff",
		}) {
			f[folderOfCPU(cpu)+name] = text
		}
	}
	return f
}

func (f files) without(part string) files {
	maps.DeleteFunc(f, func(name, _ string) bool { return strings.Contains(name, part) })
	return f
}

func (f files) with(more files) files {
	maps.Copy(f, more)
	return f
}

func (f files) perCPU(name string, values ...string) files {
	for cpu := range 8 {
		f[folderOfCPU(cpu)+name] = values[cpu%len(values)]
	}
	return f
}

func (f files) device(address string, id pciID, near string) files {
	f[pciFolder+address+"/modalias"] = fmt.Sprintf("pci:v%08Xd%08Xsv00000000sd00000000bc%02Xsc%02Xi00\n", id.vendor, id.device, id.class>>8, id.class&0xff)
	f[pciFolder+address+"/local_cpulist"] = near
	return f
}

func TestSysfsCores(t *testing.T) {
	const plain = "0,4/0/0/0 2,6/0/0/0 1,5/1/8/1 3,7/1/8/1"
	const hybrid = "0,4/0/0/0 2,6/0/0/0 1,5/1/8/1 3,7/1/8/1e"
	const byL2 = "0,4/0/0/0 2,6/0/0/1 1,5/1/8/2 3,7/1/8/3"
	splitIDs := func() files { return twoSockets().perCPU("topology/core_id", strings.Split("01234567", "")...) }
	for _, test := range []struct {
		name  string
		files files
		want  string
	}{
		{"plain", twoSockets(), plain},
		{"no NUMA or caches", twoSockets().without("node").without("cache"), "0,4/0/0/-1 2,6/0/0/-1 1,5/1/0/-1 3,7/1/0/-1"},
		{"no L3", twoSockets().without("index3"), byL2},
		{"an empty L3", twoSockets().perCPU("cache/index3/size", "0K"), byL2},
		{"a missing node", twoSockets().without("node0"), "0,4/0/-1/0 2,6/0/-1/0 1,5/1/8/1 3,7/1/8/1"},
		{
			"offline in three ways",
			twoSockets().without("cpu2/topology").with(files{cpuFolder + "online": "1-7", folderOfCPU(6) + "online": "0\n"}),
			"1,5/0/8/0 3,7/0/8/0 4/1/0/1",
		},
		{"no topology at all", files{cpuFolder + "online": "0-1"}, "0/0/0/-1 1/0/0/-1"},
		{"threads with their own IDs", splitIDs(), plain},
		{
			"Bulldozer modules", splitIDs().with(files{"proc/cpuinfo": "vendor_id\t: AuthenticAMD\n"}),
			"0/0/0/0 2/0/0/0 4/0/0/0 6/0/0/0 1/1/8/1 3/1/8/1 5/1/8/1 7/1/8/1",
		},
		{"Intel's list", twoSockets().with(files{"sys/devices/cpu_atom/cpus": "3,7\n"}), hybrid},
		{"capacity", twoSockets().perCPU("cpu_capacity", "1024", "1024", "997", "446"), hybrid},
		{"frequency", twoSockets().perCPU("cpu_capacity", "1024").perCPU("cpufreq/cpuinfo_max_freq", "5200000", "5000000", "5000000", "3900000"), hybrid},
	} {
		same(t, test.name, outline(mustLoad(t, test.files.write(t))), test.want)
	}
}

func TestSysfsDevices(t *testing.T) {
	const trimmed, infiniBand = pciFolder + "10000:01:00.0/", pciFolder + "0000:04:00.0/"
	f := twoSockets().
		device("0000:01:00.0", pciID{0x0300, 0x1a03, 0x2000}, "0-7").
		device("0000:02:00.0", pciID{0x0302, pciNVIDIA, 0x20b0}, "0,2,4,6").
		device("0000:03:00.0", pciID{0x0200, 0x1af4, 0x1041}, "").
		device("0000:04:00.0", pciID{0x0207, pciMellanox, 0x101b}, "1,3,5,7,9").
		with(files{
			pciFolder + "0000:00:00.0/unreadable":             "",
			pciFolder + "0000:03:00.0/virtio1/net/eth0/index": "",
			infiniBand + "net/ib0/index":                      "",
			infiniBand + "infiniband/mlx5_0/index":            "",
			infiniBand + "current_link_speed":                 "16.0 GT/s PCIe\n",
			infiniBand + "current_link_width":                 "16\n",
			trimmed + "class":                                 "0x038000\n",
			trimmed + "vendor":                                "0x1002\n",
			trimmed + "numa_node":                             "8\n",
			nvidiaDriver + "/gpus/0000:02:00.0/information":   "Model: \t\t Example GPU\nGPU UUID: \t GPU-1\n",
		})
	node := mustLoad(t, f.write(t))
	same(t, "GPUs", node.GPUs, []GPU{
		{PCI: "0000:02:00.0", Vendor: NVIDIA, UUID: "GPU-1", CPUs: cpus("0,2,4,6"), Model: "Example GPU"},
		{PCI: "10000:01:00.0", Vendor: AMD, CPUs: cpus("1,3,5,7")},
	})
	same(t, "NICs", node.NICs, []NIC{
		{PCI: "0000:03:00.0", Name: "eth0", Interface: "eth0", CPUs: cpus("0-7"), Class: Ethernet},
		{PCI: "0000:04:00.0", Name: "mlx5_0", Interface: "ib0", CPUs: cpus("1,3,5,7"), Class: Fabric, Speed: 31507},
	})
}
