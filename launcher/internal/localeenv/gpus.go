package localeenv

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/topology"
)

// showGPUs makes exactly these GPUs of the node visible.
func showGPUs(c *changes, gpus []topology.GPU, node *topology.Node) {
	nvidia, amd := ofVendor(gpus, topology.NVIDIA), ofVendor(gpus, topology.AMD)
	if len(ofVendor(node.GPUs, topology.AMD)) > 0 {
		c.set(contract.EnvROCRDevices, join(amd, func(gpu topology.GPU) string { return cmp.Or(gpu.UUID, index(gpu)) }))
		// HIP applies these on top of ROCr's list.
		c.remove("HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
	}
	switch {
	case len(nvidia) == 0:
		if len(amd) > 0 {
			c.remove(contract.EnvCUDADevices)
		}
	case slices.ContainsFunc(nvidia, func(gpu topology.GPU) bool { return gpu.UUID == "" }):
		c.set(contract.EnvCUDADevices, join(nvidia, index))
		c.set("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
	default:
		c.set(contract.EnvCUDADevices, join(nvidia, func(gpu topology.GPU) string { return gpu.UUID }))
	}
}

func index(gpu topology.GPU) string { return strconv.Itoa(gpu.Index) }

func ofVendor(gpus []topology.GPU, vendor topology.Vendor) []topology.GPU {
	var found []topology.GPU
	for _, gpu := range gpus {
		if gpu.Vendor == vendor {
			found = append(found, gpu)
		}
	}
	return found
}
