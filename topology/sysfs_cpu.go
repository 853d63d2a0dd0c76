package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	cpuFolder  = "/sys/devices/system/cpu/"
	nodeFolder = "/sys/devices/system/node/"
)

func folderOfCPU(cpu int) string { return cpuFolder + "cpu" + strconv.Itoa(cpu) + "/" }

func (root machineRoot) onlineCPUs() (CPUSet, error) {
	listed, err := ParseCPUSet(root.read(cpuFolder + "online"))
	if err != nil {
		return CPUSet{}, fmt.Errorf("%sonline: %w", cpuFolder[1:], err)
	}
	var online, described []int
	for _, cpu := range root.numbered(cpuFolder, "cpu") {
		if cpu >= MaxCPUs {
			return CPUSet{}, fmt.Errorf("CPU %d is past the limit: CPU numbers must be below %d", cpu, MaxCPUs)
		}
		if !listed.IsEmpty() && !listed.Contains(cpu) || root.read(folderOfCPU(cpu)+"online") == "0" {
			continue
		}
		if online = append(online, cpu); root.exists(folderOfCPU(cpu) + "topology") {
			described = append(described, cpu)
		}
	}
	// Old kernels show that a CPU is offline only by removing its topology.
	return cmp.Or(NewCPUSet(described...), NewCPUSet(online...), listed), nil
}

// surveyCPUs groups the allowed CPUs by their sibling masks. The kernel's IDs
// would not do: they repeat across dies, and may all be -1. Each group's mask
// is read once, from its first CPU.
func (root machineRoot) surveyCPUs(allowed CPUSet) *survey {
	s := &survey{allowed: allowed}
	var inCore, inSocket, inCache [MaxCPUs]bool
	mark := func(in *[MaxCPUs]bool, list *[]CPUSet, cpus CPUSet) {
		*list = append(*list, cpus)
		for cpu := range cpus.All() {
			in[cpu] = true
		}
	}
	var siblingsAreCores *bool
	for cpu := range allowed.All() {
		if inCore[cpu] {
			continue
		}
		folder := folderOfCPU(cpu)
		threads := root.cpus(folder+"topology/", "core_cpus", "thread_siblings", "core_cpus_list", "thread_siblings_list")
		if threads.Len() > 1 && siblingsAreCores == nil {
			siblingsAreCores = new(root.isComputeUnit(threads))
		}
		if !threads.Contains(cpu) || siblingsAreCores != nil && *siblingsAreCores {
			threads = NewCPUSet(cpu)
		}
		mark(&inCore, &s.cores, threads)
		if !inSocket[cpu] {
			mark(&inSocket, &s.sockets, root.cpus(folder+"topology/", "package_cpus", "core_siblings", "package_cpus_list", "core_siblings_list"))
		}
		if !inCache[cpu] {
			switch level, sharers := root.lastCache(folder + "cache/"); level {
			case 3:
				mark(&inCache, &s.l3, cmp.Or(sharers, threads))
			case 2:
				mark(&inCache, &s.l2, cmp.Or(sharers, threads))
			}
		}
	}
	for _, id := range root.numbered(nodeFolder, "node") {
		if id < MaxCPUs {
			s.numa = append(s.numa, numaNode{id: id, cpus: root.cpus(nodeFolder+"node"+strconv.Itoa(id)+"/", "cpumap", "cpulist")})
		}
	}
	s.efficiency = root.efficiencyCPUs(s.cores)
	return s
}

// isComputeUnit reports whether sibling threads are really the two cores of
// an AMD Bulldozer module.
func (root machineRoot) isComputeUnit(siblings CPUSet) bool {
	cpus := siblings.List()
	first, second := root.read(folderOfCPU(cpus[0])+"topology/core_id"), root.read(folderOfCPU(cpus[1])+"topology/core_id")
	return first != "" && second != "" && first != second && strings.Contains(root.read("/proc/cpuinfo"), "AuthenticAMD")
}

// lastCache returns a CPU's L3, else its L2, else level 0.
func (root machineRoot) lastCache(folder string) (level int, sharers CPUSet) {
	var l2 string
	sharersOf := func(cache string) CPUSet { return root.cpus(cache, "shared_cpu_map", "shared_cpu_list") }
	for _, index := range slices.Backward(root.numbered(folder, "index")) {
		cache := folder + "index" + strconv.Itoa(index) + "/"
		switch root.read(cache + "level") {
		case "3":
			// Knights Landing reports an L3 that it does not have.
			if root.read(cache+"size") != "0K" {
				return 3, sharersOf(cache)
			}
		case "2":
			if root.read(cache+"type") != "Instruction" {
				l2 = cache
			}
		}
	}
	if l2 == "" {
		return 0, CPUSet{}
	}
	return 2, sharersOf(l2)
}

// efficiencyCPUs goes by Intel's list of them, else the scheduler's capacity,
// else the top frequency.
func (root machineRoot) efficiencyCPUs(cores []CPUSet) CPUSet {
	if atoms, _ := ParseCPUSet(root.read("/sys/devices/cpu_atom/cpus")); !atoms.IsEmpty() {
		lowPower, _ := ParseCPUSet(root.read("/sys/devices/cpu_lowpower/cpus"))
		return atoms.Union(lowPower)
	}
	for _, file := range []string{"cpu_capacity", "cpufreq/cpuinfo_max_freq"} {
		var ratings []rated
		for _, core := range cores {
			speed, known := root.number(folderOfCPU(core.First()) + file)
			if !known || speed <= 0 {
				ratings = nil
				break
			}
			ratings = append(ratings, rated{core, speed})
		}
		if slow := slowCPUs(ratings); !slow.IsEmpty() {
			return slow
		}
	}
	return CPUSet{}
}
