package topology

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// NearestMemory returns the NUMA domains of the running machine to take memory
// from, for cores in these domains. One that has no memory, or whose memory this
// process may not use, is replaced by the nearest that has.
func NearestMemory(domains []int) []int { return machineRoot("").nearestMemory(domains) }

func (root machineRoot) nearestMemory(domains []int) []int {
	_, list, _ := strings.Cut(root.read("/proc/self/status"), "Mems_allowed_list:")
	list, _, _ = strings.Cut(list, "\n")
	usable, _ := ParseCPUSet(list) // a list of domains has the same form
	if withMemory, _ := ParseCPUSet(root.read(nodeFolder + "has_memory")); usable.IsEmpty() {
		usable = withMemory
	}
	nearest := slices.Clone(domains)
	for i, domain := range domains {
		if !usable.Contains(domain) && !usable.IsEmpty() {
			nearest[i] = root.nearestOf(usable, domain)
		}
	}
	slices.Sort(nearest)
	return slices.Compact(nearest)
}

// nearestOf goes by the firmware's distances, then by the domains' numbers.
func (root machineRoot) nearestOf(candidates CPUSet, domain int) int {
	online := root.numbered(nodeFolder, "node")
	distances := strings.Fields(root.read(nodeFolder + "node" + strconv.Itoa(domain) + "/distance"))
	rank := func(candidate int) []int {
		distance := math.MaxInt
		if at := slices.Index(online, candidate); at >= 0 && at < len(distances) {
			distance, _ = strconv.Atoi(distances[at])
		}
		return []int{distance, max(candidate-domain, domain-candidate)}
	}
	return slices.MinFunc(candidates.List(), func(a, b int) int { return slices.Compare(rank(a), rank(b)) })
}
