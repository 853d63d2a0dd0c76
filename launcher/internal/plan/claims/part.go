package claims

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// Order asks a node to claim its part of a job. It holds all that the launcher's
// plan depends on, so that the node and the launcher arrive at the same partitions.
type Order struct {
	Request     partition.NodeRequest
	DeviceLists environ.List   // limits on top of the node's own
	Topology    *topology.Node // stands in for the node's, unless nil
	Dir         string         // of the claims; empty is the default
	DryRun      bool           // look, but hold nothing
}

// Answer is what the launcher must plan around.
type Answer struct {
	Held    partition.Held
	Warning string
}

// Take serves an Order that came as JSON, and returns the Answer as JSON.
func Take(order string, probed *topology.Node) (answer string, claim *Claim, err error) {
	var o Order
	if err := json.Unmarshal([]byte(order), &o); err != nil {
		return "", nil, fmt.Errorf("cannot read what the launcher claims: %w", err)
	}
	result, claim := o.Take(probed)
	text, err := json.Marshal(result)
	return string(text), claim, err
}

// Take claims the least used cores and GPUs that the request fits in. It never
// fails: trouble is a warning, and the planner reports a request that cannot fit.
func (o *Order) Take(probed *topology.Node) (answer Answer, claim *Claim) {
	node := o.Topology
	if node == nil {
		node = o.DeviceLimit(probed)
	}
	claim, err := update(o.Dir, func(others []record) *record {
		var mine *record
		if answer, mine = choose(o.Request, node, others); o.DryRun {
			return nil
		}
		return mine
	})
	if err != nil {
		return Answer{Warning: "cannot keep apart from your other jobs: " + err.Error()}, nil
	}
	return answer, claim
}

// DeviceLimit returns the node with only the GPUs that the order's lists leave.
// UUIDs describe one machine, so a list of them applies only where it names a GPU.
func (o *Order) DeviceLimit(node *topology.Node) *topology.Node {
	return node.Visible(func(key string) (string, bool) {
		list, found := o.DeviceLists.Lookup(key)
		if !strings.Contains(list, "GPU-") && !strings.Contains(list, "MIG-") {
			return list, found
		}
		return list, len(node.Visible(environ.List{key + "=" + list}.Lookup).GPUs) > 0
	})
}

// choose avoids every core and GPU that others hold. Failing that, it avoids those
// held by two or more, and so on, so that jobs that must share are spread evenly.
// Sharing a core is preferred to sharing a GPU.
func choose(request partition.NodeRequest, node *topology.Node, others []record) (Answer, *record) {
	cpuHolders, gpuHolders := countHolders(node, others)
	for _, mostOnGPU := range levels(gpuHolders) {
		for _, mostOnCPU := range levels(cpuHolders) {
			held := partition.Held{CPUs: topology.NewCPUSet(above(cpuHolders, mostOnCPU)...), GPUs: above(gpuHolders, mostOnGPU)}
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

// Machine returns a text that is the same for all logins to one machine or
// container, and differs between them. It is empty if that is not known.
func Machine() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, networkErr := os.Readlink("/proc/self/ns/net")
	host, hostErr := os.Hostname()
	if err != nil || networkErr != nil || hostErr != nil {
		return ""
	}
	return host + " " + network + " " + strings.TrimSpace(string(boot))
}
