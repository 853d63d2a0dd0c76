package topology

import (
	"slices"
	"strconv"
	"strings"
)

const (
	cudaVisible = "CUDA_VISIBLE_DEVICES"
	rocrVisible = "ROCR_VISIBLE_DEVICES"
	hipVisible  = "HIP_VISIBLE_DEVICES"
)

// Visible returns the node with only the GPUs that an environment leaves
// visible: NVIDIA's by CUDA_VISIBLE_DEVICES, and AMD's by ROCR_VISIBLE_DEVICES
// with HIP_VISIBLE_DEVICES on top. getenv works as os.LookupEnv does. If every
// GPU is visible, the result is n itself.
func (n *Node) Visible(getenv func(string) (string, bool)) *Node {
	var nvidia, amd []listed
	for i, gpu := range n.GPUs {
		if gpu.Vendor == NVIDIA {
			nvidia = append(nvidia, listed{&n.GPUs[i], gpu.Index})
		} else {
			amd = append(amd, listed{&n.GPUs[i], gpu.Index})
		}
	}
	if list, set := getenv(cudaVisible); set {
		nvidia = selectGPUs(nvidia, list)
	}
	if list, set := getenv(rocrVisible); set {
		amd = selectGPUs(amd, list)
		for i := range amd {
			amd[i].index = i // HIP counts what ROCr left, in the list's order
		}
	}
	if list, set := getenv(hipVisible); set {
		amd = selectGPUs(amd, list)
	}
	if len(nvidia)+len(amd) == len(n.GPUs) {
		return n
	}

	visible := *n
	visible.GPUs = nil
	kept := slices.Concat(nvidia, amd)
	for i, gpu := range n.GPUs {
		if slices.ContainsFunc(kept, func(l listed) bool { return l.GPU == &n.GPUs[i] }) {
			visible.GPUs = append(visible.GPUs, gpu)
		}
	}
	return &visible
}

// listed is a GPU and the number that a list calls it by.
type listed struct {
	*GPU
	index int
}

// selectGPUs applies a visible-device list, which ends at its first bad entry.
func selectGPUs(gpus []listed, list string) []listed {
	var selected []listed
	seen := map[*GPU]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		named, valid := namedGPUs(gpus, strings.TrimSpace(entry))
		if !valid {
			break
		}
		for _, gpu := range named {
			if !seen[gpu.GPU] {
				seen[gpu.GPU], selected = true, append(selected, gpu)
			}
		}
	}
	return selected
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

// LimitsGPUs reports whether [Node.Visible] reads a variable.
func LimitsGPUs(name string) bool {
	return slices.Contains([]string{cudaVisible, rocrVisible, hipVisible}, name)
}
