package topology

import (
	"fmt"
	"strconv"
	"strings"
)

const kfdNodes = "/sys/class/kfd/kfd/topology/nodes/"

// amdUUID spells a device's unique ID as ROCR_VISIBLE_DEVICES takes it.
func amdUUID(id uint64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("GPU-%016x", id)
}

// amdGPUs returns the GPUs that ROCr would list, in its order: the compute
// driver's nodes whose render device this process may use. Partitions of one
// device are nodes of their own.
func (root machineRoot) amdGPUs(onBus []GPU) []GPU {
	if !root.mayUse("/dev/kfd") {
		return nil
	}
	var gpus []GPU
	for _, node := range root.numbered(kfdNodes, "") {
		property := map[string]uint64{}
		for line := range strings.Lines(root.read(kfdNodes + strconv.Itoa(node) + "/properties")) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			property[name], _ = strconv.ParseUint(value, 10, 64)
		}
		if property["simd_count"] == 0 || !root.mayUse(fmt.Sprintf("/dev/dri/renderD%d", property["drm_render_minor"])) {
			continue
		}
		location := property["location_id"]
		slot := fmt.Sprintf("%04x:%02x:%02x.", uint32(property["domain"]), location>>8&0xff, location>>3&0x1f)
		gpu := GPU{PCI: slot + strconv.FormatUint(location&7, 10), Vendor: AMD, UUID: amdUUID(property["unique_id"]), Index: len(gpus)}
		// A partition's number stands in for the function, so match the slot.
		for _, device := range onBus {
			if device.PCI == gpu.PCI || gpu.CPUs.IsEmpty() && strings.HasPrefix(device.PCI, slot) {
				gpu.CPUs, gpu.Model = device.CPUs, device.Model
			}
		}
		gpus = append(gpus, gpu)
	}
	dropSharedUUIDs(gpus)
	return gpus
}

// dropSharedUUIDs clears each AMD UUID that would not name one GPU, as when a
// device's partitions all report the device's.
func dropSharedUUIDs(gpus []GPU) {
	holders := map[string]int{}
	for _, gpu := range gpus {
		holders[gpu.UUID]++
	}
	for i, gpu := range gpus {
		if gpu.Vendor == AMD && holders[gpu.UUID] > 1 {
			gpus[i].UUID = ""
		}
	}
}
