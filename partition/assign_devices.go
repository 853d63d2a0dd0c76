package partition

import (
	"slices"

	"github.com/golaunch/golaunch/topology"
)

// distance grades how far a device is from a partition. Values up to
// overlapSteps mean that their CPUs overlap, and count the sixteenths of the
// partition that lie outside the overlap.
type distance = byte

const (
	overlapSteps distance = 16 + iota
	sameNUMA
	sameSocket
	remote
)

// cost weighs distances so that no gain at a later step, summed over a whole
// node, outweighs one at an earlier step: first the most overlaps, then the
// most in the same NUMA domain, then in the same socket, then the fullest overlaps.
func cost(d distance) int64 {
	const leavesCPUs, leavesNUMA, leavesSocket = 1 << 46, 1 << 32, 1 << 18
	switch d {
	case sameNUMA:
		return leavesCPUs
	case sameSocket:
		return leavesCPUs + leavesNUMA
	case remote:
		return leavesCPUs + leavesNUMA + leavesSocket
	}
	return int64(d)
}

// distances returns each partition's distance from a device with these CPUs.
func (m *machine) distances(parts []coreList, device topology.CPUSet) []distance {
	near := make([]bool, len(m.node.Cores))
	numa, sockets := map[int]bool{}, map[int]bool{}
	for _, core := range m.coresNear(device) {
		near[core], numa[m.domainOf(core, numaLevel)], sockets[m.domainOf(core, socketLevel)] = true, true, true
	}
	delete(numa, topology.Unknown)

	distances := make([]distance, len(parts))
	var previous *topology.Core
	ofPrevious := remote
	for i, part := range parts {
		outside, nearest := 0, remote
		for _, index := range part {
			if near[index] {
				continue
			}
			outside++
			if core := &m.node.Cores[index]; previous == nil || core.NUMA != previous.NUMA || core.Socket != previous.Socket {
				previous, ofPrevious = core, remote
				if numa[core.NUMA] {
					ofPrevious = sameNUMA
				} else if sockets[core.Socket] {
					ofPrevious = sameSocket
				}
			}
			nearest = min(nearest, ofPrevious)
		}
		if outside < len(part) {
			nearest = distance(ceilDiv(outside*int(overlapSteps), len(part)))
		}
		distances[i] = nearest
	}
	return distances
}

// assignDevices gives every partition `each` of the devices, at the least total cost
// among the assignments in which the devices' loads differ by at most one. It
// returns each partition's devices as ascending indexes.
//
// Devices with the same CPUs are interchangeable, and so are partitions at the
// same distances. Solving for those groups keeps the problem small, and
// dealing in order within them settles ties by PCI address.
func (m *machine) assignDevices(parts []coreList, devices []topology.CPUSet, each int) [][]int {
	given := make([][]int, len(parts))
	if len(devices) == 0 {
		return given
	}
	deviceGroups := groupEqual(devices)
	rows := make([][]distance, len(parts))
	for _, group := range deviceGroups {
		for i, d := range m.distances(parts, devices[group[0]]) {
			rows[i] = append(rows[i], d)
		}
	}
	keys := make([]string, len(parts))
	for i, row := range rows {
		keys[i] = string(row)
	}
	partGroups := groupEqual(keys)

	seats := len(parts) * each
	problem := newMinCostFlow(deviceGroups, seats/len(devices), seats%len(devices) > 0)
	for _, group := range partGroups {
		problem.addRow(rows[group[0]], len(group)*each)
	}
	problem.balanceLoads()

	// First decide which groups each partition draws on, then which of their devices.
	users := make([][]int, len(deviceGroups))
	for row, shipments := range problem.shipments() {
		seat := 0
		for _, s := range shipments {
			for range s.amount {
				users[s.to] = append(users[s.to], partGroups[row][seat/each])
				seat++
			}
		}
	}
	for g, group := range deviceGroups {
		slices.Sort(users[g])
		for i, device := range group {
			load := ceilDiv(len(users[g]), len(group)-i)
			for _, part := range users[g][:load] {
				given[part] = append(given[part], device)
			}
			users[g] = users[g][load:]
		}
	}
	for _, owned := range given {
		slices.Sort(owned)
	}
	return given
}

// groupEqual returns the indexes of each distinct value, in order of appearance.
func groupEqual[T comparable](values []T) [][]int {
	var groups [][]int
	position := map[T]int{}
	for i, value := range values {
		g, seen := position[value]
		if !seen {
			g, groups = len(groups), append(groups, nil)
			position[value] = g
		}
		groups[g] = append(groups[g], i)
	}
	return groups
}

// takeTurns gives every partition the next `each` devices, going round.
func takeTurns(partitions, devices, each int) [][]int {
	given := make([][]int, partitions)
	for i := range given {
		for turn := range min(each, devices) {
			given[i] = append(given[i], (i*each+turn)%devices)
		}
		slices.Sort(given[i])
	}
	return given
}
