package partition

import (
	"slices"
	"sort"

	"github.com/golaunch/golaunch/topology"
)

// neighbourhood is the usable cores near one or more devices.
type neighbourhood struct {
	cores   coreList
	within  []*neighbourhood // itself, and those that hold all its cores
	devices []int            // the chosen ones that it is the neighbourhood of
	held    int              // chosen devices whose cores must come out of it
}

// aroundDevices serves the gpu and nic suffixes: it chooses count of the
// devices and gives each the largest equal number of cores near it. The
// partitions are in topology order, and owned[i] is partition i's device.
// Both are nil if that many devices cannot each have a core.
func (m *machine) aroundDevices(devices []topology.CPUSet, count int) (parts []coreList, owned []int) {
	hoods, hoodOf := m.neighbourhoods(devices)
	slots := make([]coreList, len(devices))
	for i, hood := range hoodOf {
		slots[i] = hood.cores
	}
	preferred := m.tree(m.usable).rank(slots, len(slots))

	// Where neighbourhoods nest, as those of real machines do, taking every
	// device that still fits takes as many as any other choice would.
	choose := func(size int) bool {
		for _, hood := range hoods {
			hood.devices, hood.held = nil, 0
		}
		chosen := 0
		for _, device := range preferred {
			hood := hoodOf[device]
			if slices.ContainsFunc(hood.within, func(h *neighbourhood) bool { return (h.held+1)*size > len(h.cores) }) {
				continue
			}
			hood.devices = append(hood.devices, device)
			for _, outer := range hood.within {
				outer.held++
			}
			if chosen++; chosen == count {
				return true
			}
		}
		return false
	}
	size := sort.Search(len(m.usable)/count, func(i int) bool { return !choose(i + 1) })
	// Only neighbourhoods that overlap without nesting need a second try.
	for ; size > 0 && parts == nil; size-- {
		if choose(size) {
			parts, owned = m.fill(hoods, size)
		}
	}
	return parts, owned
}

// neighbourhoods returns the distinct ones, smallest first, and each device's.
func (m *machine) neighbourhoods(devices []topology.CPUSet) (hoods, hoodOf []*neighbourhood) {
	bySet := map[topology.CPUSet]*neighbourhood{}
	setOf := map[*neighbourhood]topology.CPUSet{}
	for _, cpus := range devices {
		cores := slices.DeleteFunc(slices.Clone(m.coresNear(cpus)), func(core int) bool {
			_, usable := slices.BinarySearch(m.usable, core)
			return !usable
		})
		if len(cores) == 0 {
			cores = m.usable
		}
		set := m.partition(cores).CPUs
		if bySet[set] == nil {
			hood := &neighbourhood{cores: cores}
			bySet[set], setOf[hood], hoods = hood, set, append(hoods, hood)
		}
		hoodOf = append(hoodOf, bySet[set])
	}
	slices.SortStableFunc(hoods, func(a, b *neighbourhood) int { return len(a.cores) - len(b.cores) })
	for i, hood := range hoods {
		set := setOf[hood]
		for _, outer := range hoods[i:] {
			if set.SubsetOf(setOf[outer]) {
				hood.within = append(hood.within, outer)
			}
		}
	}
	return hoods, hoodOf
}

// fill gives size cores to each chosen device. Small neighbourhoods go first,
// since the larger ones have other cores to turn to.
func (m *machine) fill(hoods []*neighbourhood, size int) (parts []coreList, owned []int) {
	taken := make([]bool, len(m.node.Cores))
	deviceAt := map[int]int{} // by a partition's first core
	for _, hood := range hoods {
		if len(hood.devices) == 0 {
			continue
		}
		free := slices.DeleteFunc(slices.Clone(hood.cores), func(core int) bool { return taken[core] })
		if len(free) < size*len(hood.devices) {
			return nil, nil
		}
		slices.Sort(hood.devices)
		for i, part := range m.tree(free).split(len(hood.devices), size) {
			for _, core := range part {
				taken[core] = true
			}
			parts, deviceAt[part[0]] = append(parts, part), hood.devices[i]
		}
	}
	slices.SortFunc(parts, func(a, b coreList) int { return a[0] - b[0] })
	for _, part := range parts {
		owned = append(owned, deviceAt[part[0]])
	}
	return parts, owned
}
