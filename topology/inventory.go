package topology

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"strconv"
	"strings"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/pcidb"
)

const pciFolder = "/sys/bus/pci/devices/"

// ghwContext makes ghw silent, and deaf to its own environment variables.
func ghwContext(root string) context.Context {
	ctx := ghw.WithChroot(cmp.Or(root, "/"))(context.Background())
	return ghw.WithLogger(slog.New(slog.DiscardHandler))(ghw.WithDisableTopology()(ctx))
}

func (root machineRoot) cpuModel() string {
	if runtime.GOOS != "linux" { // ghw would describe this machine, not the snapshot
		return ""
	}
	info, err := ghw.CPU(ghwContext(string(root)))
	if err != nil || len(info.Processors) == 0 {
		return ""
	}
	return info.Processors[0].Model
}

// pciDevices lists the GPUs and NICs on the PCI bus, with product names if
// named is set and the machine has a pci.ids file.
func (root machineRoot) pciDevices(named bool) (gpus []GPU, nics []NIC) {
	names := &pcidb.PCIDB{}
	if named {
		if db, err := pcidb.New(&pcidb.WithOption{EnableNetworkFetch: new(false)}); err == nil {
			names = db
		}
	}
	identify := pciIdentifier(names)
	for _, entry := range root.names(pciFolder) {
		folder := pciFolder + entry + "/"
		id, model, known := identify(root.read(folder + "modalias"))
		if !known {
			id = root.pciIDFromParts(folder)
		}
		vendor, isGPU := id.gpuVendor()
		if !isGPU && !id.isNIC() {
			continue
		}
		address, err := parsePCIAddress(entry)
		if err != nil {
			continue
		}
		if isGPU {
			gpus = append(gpus, GPU{PCI: address, Vendor: vendor, CPUs: root.nearDevice(entry), Model: model})
			continue
		}
		rdmaName := firstOf(root.names(folder + "infiniband"))
		_, netName := root.netDevice(folder)
		nics = append(nics, NIC{
			PCI: address, Name: cmp.Or(rdmaName, netName), CPUs: root.nearDevice(entry),
			Class: id.nicClass(rdmaName != ""), Model: model, Interface: netName, Port: root.activePort(folder, rdmaName),
		})
	}
	if len(nics) > 1 { // speed only matters to a choice, and reading it may wake the device
		for i := range nics {
			nics[i].Speed = root.linkSpeed(pciFolder + nics[i].PCI + "/")
		}
	}
	numberGPUs(gpus)
	return gpus, nics
}

// pciIDFromParts serves trimmed snapshots, which lack the modalias.
func (root machineRoot) pciIDFromParts(folder string) pciID {
	part := func(file string) uint64 {
		number, _ := strconv.ParseUint(root.read(folder+file), 0, 24)
		return number
	}
	return pciID{uint16(part("class") >> 8), uint16(part("vendor")), uint16(part("device"))}
}

func firstOf(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

// nearDevice returns the CPUs near a PCI function, or none if they are unknown.
func (root machineRoot) nearDevice(address string) CPUSet {
	folder := pciFolder + address + "/"
	if cpus := root.cpus(folder, "local_cpus", "local_cpulist"); !cpus.IsEmpty() {
		return cpus
	}
	return root.cpus(nodeFolder+"node"+root.read(folder+"numa_node")+"/", "cpumap", "cpulist")
}

// netDevice finds a function's first network interface, and the folder of them all.
func (root machineRoot) netDevice(folder string) (interfaces, name string) {
	if name := firstOf(root.names(folder + "net")); name != "" {
		return folder + "net/", name
	}
	for _, virtio := range root.numbered(folder, "virtio") {
		interfaces = folder + "virtio" + strconv.Itoa(virtio) + "/net/"
		name = firstOf(root.names(interfaces))
	}
	return interfaces, name
}

// linkSpeed returns a function's PCI Express bandwidth in MB/s, or 0.
func (root machineRoot) linkSpeed(folder string) int {
	rate, _, _ := strings.Cut(root.read(folder+"current_link_speed"), " ")
	transfers, err := strconv.ParseFloat(rate, 64) // GT/s
	lanes, _ := root.number(folder + "current_link_width")
	if err != nil || !(transfers > 0 && transfers < 1000) || lanes < 1 || lanes > 32 {
		return 0
	}
	payload := 128.0 / 130
	if transfers < 8 {
		payload = 8.0 / 10
	}
	return int(transfers * payload * float64(lanes) * 1000 / 8)
}

// activePort returns the first active port of an RDMA device, or 0 if that is port 1 or none.
func (root machineRoot) activePort(folder, rdmaName string) int {
	if rdmaName == "" {
		return 0
	}
	ports := folder + "infiniband/" + rdmaName + "/ports/"
	for _, port := range root.numbered(ports, "") {
		if strings.HasSuffix(root.read(ports+strconv.Itoa(port)+"/state"), "ACTIVE") {
			if port == 1 {
				break
			}
			return port
		}
	}
	return 0
}

// isDown reports whether a NIC has ports, and all of them are known to lack a link.
func (root machineRoot) isDown(nic NIC) bool {
	folder := pciFolder + nic.PCI + "/"
	var states []string
	ports := folder + "infiniband/" + nic.Name + "/ports/"
	for _, port := range root.names(ports) {
		states = append(states, root.read(ports+port+"/state"))
	}
	if interfaces, name := root.netDevice(folder); len(states) == 0 && name != "" {
		for _, name := range root.names(interfaces) {
			states = append(states, root.read(interfaces+name+"/operstate"))
		}
	}
	for _, state := range states {
		if !strings.HasSuffix(strings.ToLower(state), "down") {
			return false
		}
	}
	return len(states) > 0
}
