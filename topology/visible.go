package topology

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	cudaVisible    = "CUDA_VISIBLE_DEVICES"
	rocrVisible    = "ROCR_VISIBLE_DEVICES"
	hipVisible     = "HIP_VISIBLE_DEVICES"
	ordinalVisible = "GPU_DEVICE_ORDINAL"
)

// LimitsGPUs reports whether [Node.Visible] reads a variable.
func LimitsGPUs(name string) bool {
	return slices.Contains([]string{cudaVisible, rocrVisible, hipVisible, ordinalVisible, zeMask, zeHierarchy, zePCIOrder, syclSelector}, name)
}

// lookupEnv works as os.LookupEnv does.
type lookupEnv = func(string) (string, bool)

// Visible returns the node with only the GPUs that an environment leaves
// visible, by each vendor's own rules: NVIDIA's by CUDA_VISIBLE_DEVICES, AMD's
// by ROCR_VISIBLE_DEVICES with HIP's lists on top, and Intel's by
// ZE_AFFINITY_MASK. getenv works as os.LookupEnv does. If every GPU is visible,
// the result is n itself.
func (n *Node) Visible(getenv func(string) (string, bool)) *Node {
	ofVendor := map[Vendor][]listed{}
	for i, gpu := range n.GPUs {
		ofVendor[gpu.Vendor] = append(ofVendor[gpu.Vendor], listed{gpu, i, gpu.Index})
	}
	nvidia := ofVendor[NVIDIA]
	if list, set := getenv(cudaVisible); set {
		nvidia = selectGPUs(nvidia, list, false)
	}
	kept := slices.Concat(nvidia, visibleAMD(ofVendor[AMD], getenv), visibleIntel(ofVendor[Intel], n.IntelGraphics, getenv))
	slices.SortStableFunc(kept, func(a, b listed) int { return a.position - b.position })

	visible := *n
	visible.GPUs, visible.NVIDIAHidden = nil, n.NVIDIAHidden || len(nvidia) < len(ofVendor[NVIDIA])
	for _, gpu := range kept {
		visible.GPUs = append(visible.GPUs, gpu.GPU)
	}
	if slices.Equal(visible.GPUs, n.GPUs) {
		return n
	}
	return &visible
}

// listed is a GPU, its place in the node, and the number that a list calls it by.
type listed struct {
	GPU
	position, index int
}

func visibleAMD(gpus []listed, getenv lookupEnv) []listed {
	rocrList, rocrSet := getenv(rocrVisible)
	if rocrSet {
		gpus = selectGPUs(gpus, rocrList, true)
		for i := range gpus {
			gpus[i].index = i // HIP counts what ROCr left, in the list's order
		}
	}
	// Slurm writes one grant into every vendor's list, and that is one limit, not two.
	other := func(name string) (string, bool) {
		list, set := getenv(name)
		return list, set && (!rocrSet || list != rocrList)
	}
	kept := gpus
	if list, set := getenv(hipVisible); set {
		kept = selectGPUs(gpus, list, false)
	} else if list, set := other(cudaVisible); set {
		kept = selectGPUs(gpus, list, false)
	}
	if list, set := other(ordinalVisible); set {
		named := selectGPUs(gpus, list, false)
		kept = slices.DeleteFunc(kept, func(gpu listed) bool { return !slices.Contains(named, gpu) })
	}
	return kept
}

// selectGPUs applies a visible-device list, which ends at its first bad entry.
// For ROCr, a repeated entry is a bad one.
func selectGPUs(gpus []listed, list string, endAtRepeat bool) []listed {
	var selected []listed
	seen := map[listed]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		named, valid := namedGPUs(gpus, entry)
		if !valid {
			named, valid = instanceByPath(gpus, entry)
		}
		if !valid || endAtRepeat && len(named) > 0 && seen[named[0]] {
			break
		}
		for _, gpu := range named {
			if !seen[gpu] {
				seen[gpu], selected = true, append(selected, gpu)
			}
		}
	}
	return selected
}

// instanceByPath resolves MIG-GPU-uuid/1/0, which names an instance by its device
// and its GPU and compute instance numbers. A topology has only the instances'
// UUIDs, so the result keeps the path as its name, which CUDA reads as well.
func instanceByPath(gpus []listed, entry string) (named []listed, valid bool) {
	path := strings.Split(strings.TrimPrefix(entry, "MIG-"), "/")
	if !strings.HasPrefix(entry, "MIG-GPU-") || len(path) != 3 || !isDigits(path[1]) || !isDigits(path[2]) {
		return nil, false
	}
	ofDevice, valid := namedGPUs(gpus, path[0])
	if !valid || ofDevice[0].Vendor != NVIDIA {
		return nil, false
	}
	instance := ofDevice[0]
	instance.Parent, instance.Memory = cmp.Or(instance.Parent, instance.UUID), 0
	instance.UUID = "MIG-" + instance.Parent + "/" + path[1] + "/" + path[2]
	if strings.Contains(ofDevice[0].UUID, "/") { // an old driver's list has the paths
		return namedGPUs(gpus, instance.UUID)
	}
	return []listed{instance}, true
}

// namedGPUs resolves an index or the prefix of one UUID. An entry for a whole
// device names all its MIG instances.
func namedGPUs(gpus []listed, entry string) (named []listed, valid bool) {
	if isDigits(entry) {
		index, err := strconv.Atoi(entry)
		for _, gpu := range gpus {
			if gpu.index == index {
				named = append(named, gpu)
			}
			// A gap below a known device is one that exists but has nothing to hand out.
			valid = valid || gpu.index >= index
		}
		return named, valid && err == nil
	}
	if len(entry) <= len("GPU-") {
		return nil, false
	}
	matches := map[string]bool{}
	for _, gpu := range gpus {
		for _, uuid := range []string{gpu.UUID, gpu.Parent} {
			if strings.EqualFold(uuid, entry) && uuid == gpu.UUID {
				return []listed{gpu}, true
			}
			if len(uuid) >= len(entry) && strings.EqualFold(uuid[:len(entry)], entry) {
				named, matches[uuid] = append(named, gpu), true
			}
		}
	}
	return named, len(matches) == 1
}
