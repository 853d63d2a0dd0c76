package claims

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// choose avoids every core and GPU that others hold. Failing that, it avoids those
// held by two or more, and so on, so that jobs that must share are spread evenly.
// Sharing a core is preferred to sharing a GPU.
func choose(request partition.NodeRequest, node *topology.Node, others []record) (Answer, *record) {
	cpuHolders, gpuHolders := countHolders(node, others)
	for _, mostOnGPU := range levels(gpuHolders) {
		for _, mostOnCPU := range levels(cpuHolders) {
			held := heldAbove(cpuHolders, mostOnCPU, gpuHolders, mostOnGPU)
			used, err := request.Uses(node, held)
			if err != nil {
				continue
			}
			mine := &record{CPUs: used.CPUs}
			for _, gpu := range used.GPUs {
				mine.GPUs = append(mine.GPUs, gpuName(node.GPUs[gpu]))
			}
			return Answer{Held: held, Warning: sharingWarning(used, cpuHolders, gpuHolders)}, mine
		}
	}
	return Answer{}, nil
}

// countHolders returns how many jobs hold each of the node's CPUs and GPUs, where any does.
func countHolders(node *topology.Node, others []record) (cpus, gpus map[int]int) {
	cpus, gpus = map[int]int{}, map[int]int{}
	all := node.CPUs()
	for _, other := range others {
		for cpu := range other.CPUs.Intersect(all).All() {
			cpus[cpu]++
		}
		for i, gpu := range node.GPUs {
			if slices.Contains(other.GPUs, gpuName(gpu)) {
				gpus[i]++
			}
		}
	}
	return cpus, gpus
}

// gpuName tells a GPU from the node's others. Its index alone would not do for
// NVIDIA, since jobs in different cgroups number GPUs differently.
func gpuName(gpu topology.GPU) string {
	if gpu.Vendor == topology.NVIDIA {
		return gpu.PCI + "/" + gpu.UUID
	}
	return fmt.Sprintf("%s/%d", gpu.PCI, gpu.Index)
}

// levels returns 0 and every count of holders, ascending.
func levels(holders map[int]int) []int {
	return slices.Compact(append([]int{0}, slices.Sorted(maps.Values(holders))...))
}

// above returns what has more holders than the limit, ascending.
func above(holders map[int]int, limit int) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(holders)), func(key int) bool { return holders[key] <= limit })
}

func heldAbove(cpuHolders map[int]int, mostOnCPU int, gpuHolders map[int]int, mostOnGPU int) partition.Held {
	return partition.Held{CPUs: topology.NewCPUSet(above(cpuHolders, mostOnCPU)...), GPUs: above(gpuHolders, mostOnGPU)}
}

func sharingWarning(used partition.Held, cpuHolders, gpuHolders map[int]int) string {
	var shared []string
	if cpus := used.CPUs.Intersect(topology.NewCPUSet(above(cpuHolders, 0)...)); cpus.Len() == 1 {
		shared = append(shared, "CPU "+cpus.String())
	} else if cpus.Len() > 1 {
		shared = append(shared, "CPUs "+cpus.String())
	}
	if gpus := slices.DeleteFunc(used.GPUs, func(gpu int) bool { return gpuHolders[gpu] == 0 }); len(gpus) > 0 {
		shared = append(shared, fmt.Sprintf("%d of its GPUs", len(gpus)))
	}
	if len(shared) == 0 {
		return ""
	}
	return "too little of the node is free, so this job shares " + strings.Join(shared, " and ") + " with your other jobs"
}
