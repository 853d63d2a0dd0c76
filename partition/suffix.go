package partition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/topology"
)

func (u unit) noun() string {
	return map[unit]string{
		unitSocket: "socket", unitNUMA: "NUMA domain", unitLLC: "last-level cache",
		unitCore: "core", unitGPU: "GPU", unitNIC: "NIC",
	}[u]
}

// countObjects checks the number of partitions against the objects that the
// suffix names, or takes it from them.
func (p *nodePlanner) countObjects() error {
	var have int
	var hint string
	each := 1
	switch p.unit {
	case unitGPU:
		gpus, _ := p.request.gpusEach()
		have, each = len(p.gpus), max(gpus, 1)
	case unitNIC:
		if have = len(p.nics); have < len(p.node.NICs) {
			hint = " (only NICs of the fastest class count)"
		}
	default:
		have, hint = len(p.objects(p.unit)), p.kindHint()
	}
	noun := p.unit.noun()
	has := counted(have, noun, noun+"s")
	// Locales that each get the whole node need no object of their own.
	wholeNode := p.request.Oversubscribe && p.request.CoresPerLocale == 0
	switch {
	case have == 0 && p.unit == unitGPU && p.request.GPUsPerLocale != nil && p.request.Shape.IsBareSuffix():
		return errors.New("the node has no GPU to give; drop --gpus-per-locale and any gpu suffix, or use a node that has one")
	case have == 0 && (p.count == 0 || !wholeNode):
		return fmt.Errorf("the node has %s; drop the %s suffix and give a number of locales", has, p.unit)
	case p.count*each > have && !wholeNode && each > 1:
		return fmt.Errorf("cannot give %s: that needs %d, and the node has %s; ask for fewer", p.describeShares(each, noun), p.count*each, has)
	case p.count > have && !wholeNode:
		return fmt.Errorf("cannot give %d locales a %s each: the node has %s; ask for fewer, or drop the %s suffix%s",
			p.count, noun, has, p.unit, hint)
	case p.count == 0 && have > MaxLocalesPerNode:
		return tooMany(have, "locales on one node", MaxLocalesPerNode)
	case p.count == 0:
		p.count = max(have/each, 1)
	}
	return nil
}

// countThatFits serves the core suffix with no count, together with
// --cores-per-locale. Where not even one partition fits, it still asks for one,
// so that the planner says what is missing.
func (p *nodePlanner) countThatFits() int {
	count := min(len(p.usable)/p.request.CoresPerLocale, MaxLocalesPerNode)
	if gpus, _ := p.request.gpusEach(); gpus > 0 && !p.request.Oversubscribe {
		count = min(count, len(p.gpus)/gpus)
	}
	return max(count, 1)
}

// cutObjects gives each partition a socket, NUMA domain, cache or core, or
// --cores-per-locale of its cores.
func (p *nodePlanner) cutObjects() ([]coreList, error) {
	size := p.request.CoresPerLocale
	objects := p.objects(p.unit)
	sizes := make([]int, len(objects))
	for i, object := range objects {
		sizes[i] = len(object)
	}
	slices.Sort(sizes)
	if most := sizes[len(sizes)-p.count]; most < size {
		return nil, fmt.Errorf("cannot give %s inside one %s: at most %d fit; lower --cores-per-locale, or drop the %s suffix",
			p.describeShares(size, "core"), p.unit.noun(), most, p.unit)
	}
	objects = slices.DeleteFunc(objects, func(object coreList) bool { return len(object) < size })
	if size > 0 {
		for i, object := range objects {
			objects[i] = p.tree(object).split(1, size)[0]
		}
	}
	return p.tree(p.usable).choose(objects, p.count), nil
}

// cutNearDevices gives each partition `each` devices and cores near them.
func (p *nodePlanner) cutNearDevices(devices []topology.CPUSet, each int) (parts []coreList, owned [][]int, err error) {
	bundles, near := bundleDevices(devices, each)
	size := p.request.CoresPerLocale
	parts, chosen := p.partitionsNearDevices(near, p.count, cmp.Or(size, len(p.usable)))
	switch {
	case parts == nil:
		return nil, nil, fmt.Errorf("cannot give %d locales a %s each and a core near it: too few of the node's %s are near one; "+
			"ask for fewer, or drop the %s suffix", p.count, p.unit.noun(), p.describeCores(), p.unit)
	case len(parts[0]) < size:
		return nil, nil, fmt.Errorf("cannot give %s near its own %s: at most %d fit; lower --cores-per-locale, or drop the %s suffix",
			p.describeShares(size, "core"), p.unit.noun(), len(parts[0]), p.unit)
	}
	for _, bundle := range chosen {
		owned = append(owned, bundles[bundle])
	}
	return parts, owned, nil
}

// bundleDevices groups the devices by size, and returns the CPUs near each
// group. Devices with the same CPUs go together first, then neighbours.
func bundleDevices(devices []topology.CPUSet, size int) (bundles [][]int, near []topology.CPUSet) {
	var rest []int
	for _, group := range groupEqual(devices) {
		whole := len(group) - len(group)%size
		bundles, rest = slices.AppendSeq(bundles, slices.Chunk(group[:whole], size)), append(rest, group[whole:]...)
	}
	slices.SortStableFunc(rest, func(a, b int) int { return devices[a].First() - devices[b].First() })
	bundles = slices.AppendSeq(bundles, slices.Chunk(rest[:len(rest)-len(rest)%size], size))
	for _, bundle := range bundles {
		slices.Sort(bundle)
	}
	slices.SortFunc(bundles, func(a, b []int) int { return a[0] - b[0] })
	near = make([]topology.CPUSet, len(bundles))
	for i, bundle := range bundles {
		for _, device := range bundle {
			near[i] = near[i].Union(devices[device])
		}
	}
	return bundles, near
}
