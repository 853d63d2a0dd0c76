package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxDevices bounds the GPUs, and the NICs, of a topology file.
const maxDevices = 4096

// pciID says what a PCI function is.
type pciID struct {
	class          uint16 // base class and subclass
	vendor, device uint16
}

const (
	pciAMD      = 0x1002
	pciNVIDIA   = 0x10de
	pciHPE      = 0x1590
	pciMellanox = 0x15b3
	pciCray     = 0x17db
	pciAmazon   = 0x1d0f
	pciIntel    = 0x8086
)

// gpuVendor tells compute GPUs from management video chips and from the GPU
// vendors' switches and audio functions.
func (id pciID) gpuVendor() (Vendor, bool) {
	const display, accelerator = 0x03, 0x12
	switch base := id.class >> 8; {
	case id.vendor == pciNVIDIA && base == display:
		return NVIDIA, true
	case id.vendor == pciAMD && (base == display || base == accelerator):
		// ATI's Rage and early Radeon chips, such as the ES1000 of many servers, cannot compute.
		return AMD, id.device < 0x4000 || id.device > 0x5fff
	case id.vendor == pciIntel && base == display:
		return Intel, true
	}
	return "", false
}

const (
	classEthernet       = 0x0200
	classInfiniBand     = 0x0207
	classFabric         = 0x0208
	classOtherNetwork   = 0x0280
	classInfiniBandSlot = 0x0c06 // older adapters call themselves a serial bus
)

func (id pciID) isNIC() bool { return id.class>>8 == 0x02 || id.class == classInfiniBandSlot }

// nicClass classes a NIC; rdma is whether it has an RDMA device.
func (id pciID) nicClass(rdma bool) NICClass {
	rdma = rdma || id.vendor == pciMellanox
	// These two fabrics present themselves as Ethernet.
	slingshot := id.vendor == pciCray && id.device == 0x0501 || id.vendor == pciHPE && id.device == 0x0371
	efa := id.vendor == pciAmazon && id.device&0xfff0 == 0xefa0
	switch {
	case id.class == classInfiniBand, id.class == classFabric, id.class == classInfiniBandSlot,
		id.class == classOtherNetwork && rdma, slingshot, efa:
		return Fabric
	case id.class != classEthernet:
		return OtherNIC
	case rdma:
		return RDMA
	}
	return Ethernet
}

// parsePCIAddress returns an address as sysfs spells it. The domain may be
// left out, or have up to eight digits.
func parsePCIAddress(text string) (string, error) {
	bad := func() (string, error) {
		return "", fmt.Errorf("%.40q is not a PCI address such as 0000:c1:00.0", text)
	}
	slot, function, _ := strings.Cut(strings.TrimSpace(text), ".")
	fields := append(strings.SplitN(slot, ":", 3), function)
	if len(fields) == 3 {
		fields = slices.Insert(fields, 0, "0")
	}
	if len(fields) != 4 {
		return bad()
	}
	var numbers [4]uint64
	for i, width := range [4]int{32, 8, 8, 4} {
		var err error
		if numbers[i], err = strconv.ParseUint(fields[i], 16, width); err != nil {
			return bad()
		}
	}
	return fmt.Sprintf("%04x:%02x:%02x.%x", numbers[0], numbers[1], numbers[2], numbers[3]), nil
}

func comparePCI(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// checkUUID keeps out what would change the meaning of a visible-device list.
func checkUUID(uuid string) error {
	if strings.ContainsFunc(uuid, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }) {
		return fmt.Errorf("%.60q is not a GPU's UUID", uuid)
	}
	return nil
}

// numberGPUs sorts the GPUs and sets each one's Index to its place, by PCI
// address, among its vendor's. Only NVIDIA gives a device's parts one number.
func numberGPUs(gpus []GPU) {
	slices.SortStableFunc(gpus, func(a, b GPU) int { return comparePCI(a.PCI, b.PCI) })
	devices := map[Vendor]int{}
	for i := range gpus {
		if i == 0 || gpus[i].Vendor != NVIDIA || gpus[i].PCI != gpus[i-1].PCI || gpus[i].Vendor != gpus[i-1].Vendor {
			devices[gpus[i].Vendor]++
		}
		gpus[i].Index = devices[gpus[i].Vendor] - 1
	}
}

// tidy sorts the devices, drops those listed twice, confines their CPUs to the
// node's, and makes names safe to print.
func (n *Node) tidy() {
	all := n.CPUs()
	confine := func(cpus CPUSet) CPUSet {
		if near := cpus.Intersect(all); !near.IsEmpty() {
			return near
		}
		return all
	}
	n.Model = printable(n.Model)
	for i := range n.GPUs {
		gpu := &n.GPUs[i]
		gpu.CPUs, gpu.Model = confine(gpu.CPUs), printable(gpu.Model)
	}
	for i := range n.NICs {
		nic := &n.NICs[i]
		nic.CPUs, nic.Name, nic.Model = confine(nic.CPUs), printable(nic.Name), printable(nic.Model)
		nic.Interface = printable(nic.Interface)
	}
	slices.SortStableFunc(n.GPUs, func(a, b GPU) int { return comparePCI(a.PCI, b.PCI) })
	slices.SortStableFunc(n.NICs, func(a, b NIC) int { return comparePCI(a.PCI, b.PCI) })
	n.GPUs = slices.CompactFunc(n.GPUs, func(a, b GPU) bool { return a.PCI == b.PCI && a.UUID == b.UUID && a.Index == b.Index })
	n.NICs = slices.CompactFunc(n.NICs, func(a, b NIC) bool { return a.PCI == b.PCI && a.Name == b.Name })
	nameIntelTiles(n.GPUs)
}

func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
