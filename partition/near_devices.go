package partition

import (
	"slices"
	"sort"

	"github.com/golaunch/golaunch/topology"
)

// deviceArea is the usable cores near one or more devices.
type deviceArea struct {
	cores     coreList
	enclosing []*deviceArea // itself, and the areas that hold all its cores
	devices   []int         // the chosen devices that have this area
	demand    int           // how many chosen devices take their cores from inside it
}

// partitionsNearDevices serves the gpu and nic suffixes. It chooses count of the
// devices and gives each the same number of cores near it: as many as possible,
// up to limit. The partitions are in topology order, and owned[i] is partition
// i's device. Both are nil if that many devices cannot each have a core.
func (m *machine) partitionsNearDevices(devices []topology.CPUSet, count, limit int) (parts []coreList, owned []int) {
	areas, areaOf := m.deviceAreas(devices)
	var candidates []coreList
	var deviceOf []int
	for device, area := range areaOf {
		if area != nil {
			candidates, deviceOf = append(candidates, area.cores), append(deviceOf, device)
		}
	}
	preferred := m.tree(m.usable).rank(candidates, len(candidates))
	for i, candidate := range preferred {
		preferred[i] = deviceOf[candidate]
	}

	// Where areas nest, as those of real machines do, taking every device that
	// still fits takes as many as any other choice would.
	choose := func(size int) bool {
		for _, area := range areas {
			area.devices, area.demand = nil, 0
		}
		chosen := 0
		for _, device := range preferred {
			area := areaOf[device]
			if slices.ContainsFunc(area.enclosing, func(h *deviceArea) bool { return (h.demand+1)*size > len(h.cores) }) {
				continue
			}
			area.devices = append(area.devices, device)
			for _, outer := range area.enclosing {
				outer.demand++
			}
			if chosen++; chosen == count {
				return true
			}
		}
		return false
	}
	size := sort.Search(min(len(m.usable)/count, limit), func(i int) bool { return !choose(i + 1) })
	// Only areas that overlap without nesting need a second try.
	for ; size > 0 && parts == nil; size-- {
		if choose(size) {
			parts, owned = m.cutAreas(areas, size)
		}
	}
	return parts, owned
}

// deviceAreas returns the distinct areas, smallest first, and each device's.
// That is nil if other jobs hold all the cores near it.
func (m *machine) deviceAreas(devices []topology.CPUSet) (areas, areaOf []*deviceArea) {
	bySet := map[topology.CPUSet]*deviceArea{}
	setOf := map[*deviceArea]topology.CPUSet{}
	for _, cpus := range devices {
		cores := m.coresNear(cpus).within(m.allowed)
		if len(cores) == 0 {
			cores = m.allowed
		}
		if cores = cores.within(m.usable); len(cores) == 0 {
			areaOf = append(areaOf, nil)
			continue
		}
		set := m.partition(cores).CPUs
		if bySet[set] == nil {
			area := &deviceArea{cores: cores}
			bySet[set], setOf[area], areas = area, set, append(areas, area)
		}
		areaOf = append(areaOf, bySet[set])
	}
	slices.SortStableFunc(areas, func(a, b *deviceArea) int { return len(a.cores) - len(b.cores) })
	for i, area := range areas {
		set := setOf[area]
		for _, outer := range areas[i:] {
			if set.SubsetOf(setOf[outer]) {
				area.enclosing = append(area.enclosing, outer)
			}
		}
	}
	return areas, areaOf
}

// cutAreas gives size cores to each chosen device. Small areas go first,
// since the larger ones have other cores to turn to.
func (m *machine) cutAreas(areas []*deviceArea, size int) (parts []coreList, owned []int) {
	taken := make([]bool, len(m.node.Cores))
	deviceAt := map[int]int{} // by a partition's first core
	for _, area := range areas {
		if len(area.devices) == 0 {
			continue
		}
		free := slices.DeleteFunc(slices.Clone(area.cores), func(core int) bool { return taken[core] })
		if len(free) < size*len(area.devices) {
			return nil, nil
		}
		slices.Sort(area.devices)
		for i, part := range m.tree(free).split(len(area.devices), size) {
			for _, core := range part {
				taken[core] = true
			}
			parts, deviceAt[part[0]] = append(parts, part), area.devices[i]
		}
	}
	slices.SortFunc(parts, func(a, b coreList) int { return a[0] - b[0] })
	for _, part := range parts {
		owned = append(owned, deviceAt[part[0]])
	}
	return parts, owned
}
