package topology

import (
	"fmt"
	"slices"
	"strings"
)

// addDriverInformation adds what the NVIDIA kernel driver says of a GPU, and
// returns its device file, or "" if the driver does not list it. A GPU that
// is asleep, lost or excluded is not healthy.
func (root machineRoot) addDriverInformation(gpu *GPU) (device string, healthy bool) {
	healthy = true
	for line := range strings.Lines(root.read(nvidiaDriver + "/gpus/" + gpu.PCI + "/information")) {
		name, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); {
		case strings.Contains(value, "?"), value == "Unknown", name == "GPU Excluded" && value != "No":
			healthy = false
		case name == "Model":
			gpu.Model = value
		case name == "GPU UUID" && checkUUID(value) == nil:
			gpu.UUID = value
		case name == "Device Minor" && isDigits(value):
			device = "/dev/nvidia" + value
		}
	}
	return device, healthy
}

// nvidiaGPUsWithoutNVML returns the GPUs that the kernel driver lists and this
// process may use. A sandbox may hide that list; then the PCI bus stands in,
// provided that none of its GPUs is withheld.
func (root machineRoot) nvidiaGPUsWithoutNVML(onBus []GPU) []GPU {
	var gpus []GPU
	listed := false
	for _, entry := range root.names(nvidiaDriver + "/gpus") {
		address, err := parsePCIAddress(entry)
		if err != nil {
			continue
		}
		gpu := GPU{PCI: address, Vendor: NVIDIA}
		if device, _ := root.addDriverInformation(&gpu); device != "" {
			if listed = true; root.mayUse(device) {
				gpus = append(gpus, gpu)
			}
		}
	}
	if !listed && root.usableNVIDIADevices() >= len(onBus) {
		gpus = onBus
	}
	numberGPUs(gpus)
	return gpus
}

// nvidiaGPUsBeyondDoubt returns what NVML would, but for their memory, if every
// GPU that this process may use is awake, answers and has no MIG instance.
func (root machineRoot) nvidiaGPUsBeyondDoubt() (gpus []GPU, certain bool) {
	for _, entry := range root.names(nvidiaDriver + "/gpus") {
		address, err := parsePCIAddress(entry)
		gpu := GPU{PCI: address, Vendor: NVIDIA}
		device, healthy := root.addDriverInformation(&gpu)
		if err != nil || device == "" || !root.exists(device) { // NVML may make a missing file
			return nil, false
		}
		if !root.mayUse(device) {
			continue
		}
		// The driver makes this folder as it wakes a GPU, and lists instances in it.
		instances := nvidiaDriver + "/capabilities/gpu" + strings.TrimPrefix(device, "/dev/nvidia") + "/mig"
		if !healthy || gpu.UUID == "" || !root.exists(instances) || len(root.names(instances)) > 0 {
			return nil, false
		}
		gpus = append(gpus, gpu)
	}
	numberGPUs(gpus)
	return gpus, len(gpus) > 0 && len(gpus) == root.usableNVIDIADevices() && root.mayUse("/dev/nvidiactl")
}

func (root machineRoot) usableNVIDIADevices() int {
	return len(slices.DeleteFunc(root.numbered("/dev", "nvidia"), func(minor int) bool {
		return !root.mayUse(fmt.Sprintf("/dev/nvidia%d", minor))
	}))
}
