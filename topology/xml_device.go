package topology

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// xmlDevice gathers what a PCIDev object and its children say of a GPU or NIC.
type xmlDevice struct {
	id                pciID
	address           string
	cpus              CPUSet
	speed             int
	model, uuid       string
	rdmaName, netName string
	parts             []string // the UUID, or "", of each AMD partition or Intel tile
}

func (r *xmlReader) pciDevice(element *xmlElement, attrs attributes) error {
	device := &xmlDevice{}
	id, pciType := &device.id, attrs.get("pci_type")
	// hwloc leaves these out when the address is too wide for its build.
	if pciType == "" || attrs.get("pci_busid") == "" {
		return nil
	}
	if _, err := fmt.Sscanf(pciType, "%x [%x:%x]", &id.class, &id.vendor, &id.device); err != nil {
		return fmt.Errorf("pci_type %.40q is not of the form \"0302 [10de:20b0]\"", pciType)
	}
	if _, isGPU := id.gpuVendor(); !isGPU && !id.isNIC() {
		return nil
	}
	var addressErr, cpusErr error
	device.address, addressErr = parsePCIAddress(attrs.get("pci_busid"))
	device.cpus, cpusErr = r.cpuset(element.cpuset)
	if gigabytes, err := strconv.ParseFloat(attrs.get("pci_link_speed"), 64); err == nil && gigabytes > 0 && gigabytes < 1e6 {
		device.speed = int(gigabytes * 1000)
	}
	r.devices, element.device = append(r.devices, device), device
	return cmp.Or(addressErr, cpusErr)
}

func (r *xmlReader) osDevice(element *xmlElement, attrs attributes) {
	if element.device == nil {
		return
	}
	element.osDevice = attrs.get("name")
	if isPartOfGPU(element.osDevice) {
		element.device.parts = append(element.device.parts, "")
	}
	// osdev_type is a number up to 2.x, and a set of bits from 3.0.
	const openFabrics, openFabricsBit = 3, 1 << 5
	kind, _ := strconv.Atoi(attrs.get("osdev_type"))
	name := &element.device.netName
	if r.version < 3 && kind == openFabrics || r.version >= 3 && kind&openFabricsBit != 0 {
		name = &element.device.rdmaName
	}
	*name = cmp.Or(*name, element.osDevice)
}

// isPartOfGPU reports whether an OS device is an AMD partition, such as rsmi1,
// or an Intel tile, such as ze0.1.
func isPartOfGPU(name string) bool {
	return strings.HasPrefix(name, "rsmi") || strings.HasPrefix(name, "ze") && strings.Contains(name, ".")
}

func (d *xmlDevice) info(osDevice, name, value string) error {
	switch name {
	case "PCIDevice":
		d.model = cmp.Or(d.model, value)
	case "GPUModel":
		d.model = cmp.Or(value, d.model)
	case "NVIDIAUUID":
		d.uuid = value
	case "AMDUUID":
		if id, err := strconv.ParseUint(value, 16, 64); err == nil {
			if d.uuid = amdUUID(id); len(d.parts) > 0 {
				d.parts[len(d.parts)-1] = d.uuid
			}
		}
	case "NodeGUID":
		d.rdmaName = cmp.Or(d.rdmaName, osDevice)
	}
	return checkUUID(d.uuid)
}

func (d *xmlDevice) addTo(s *survey) {
	if vendor, isGPU := d.id.gpuVendor(); isGPU {
		uuids := []string{d.uuid}
		if len(d.parts) > 1 {
			uuids = d.parts
		}
		for _, uuid := range uuids {
			s.gpus = append(s.gpus, GPU{PCI: d.address, Vendor: vendor, UUID: uuid, CPUs: d.cpus, Model: d.model})
		}
		return
	}
	s.nics = append(s.nics, NIC{
		PCI: d.address, Name: cmp.Or(d.rdmaName, d.netName), CPUs: d.cpus,
		Class: d.id.nicClass(d.rdmaName != ""), Speed: d.speed, Model: d.model, Interface: d.netName,
	})
}
