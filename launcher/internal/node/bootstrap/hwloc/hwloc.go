// Package hwloc describes a node to an MPI library, which spares each rank from
// reading all of sysfs, as some do twice.
package hwloc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/topology"
)

// XML describes a node in hwloc's format 2. It returns "" where ranks should look
// for themselves: a rank chooses among fast NICs by details that a Node lacks, and
// hwloc needs every level to nest.
func XML(node *topology.Node) string {
	isFast := func(nic topology.NIC) bool { return nic.Class == topology.Fabric || nic.Class == topology.RDMA }
	lacksDomain := func(core topology.Core) bool { return core.NUMA == topology.Unknown }
	if len(node.Cores) == 0 || slices.ContainsFunc(node.NICs, isFast) || slices.ContainsFunc(node.Cores, lacksDomain) {
		return ""
	}
	objects := objectsOf(node)
	for _, object := range objects[1:] {
		if !objects[0].insert(object) {
			return ""
		}
	}
	var text strings.Builder
	text.WriteString("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology version=\"2.0\">\n")
	objects[0].write(&text)
	return text.String() + "</topology>\n"
}

type element struct {
	kind     string
	index    int
	cpus     topology.CPUSet
	domains  topology.CPUSet // NUMA numbers
	children []*element
}

// objectsOf lists the machine and its parts, each after all that may hold it.
func objectsOf(node *topology.Node) (objects []*element) {
	for _, level := range []string{"Machine", "Package", "Group", "L3Cache", "Core"} {
		byIndex := map[int]*element{}
		for i, core := range node.Cores {
			index := map[string]int{"Package": core.Socket, "Group": core.NUMA, "L3Cache": core.LLC, "Core": i}[level]
			if index == topology.Unknown {
				continue
			}
			if byIndex[index] == nil {
				byIndex[index] = &element{kind: level, index: index}
				objects = append(objects, byIndex[index])
			}
			object := byIndex[index]
			object.cpus, object.domains = object.cpus.Union(core.CPUs), object.domains.Union(topology.NewCPUSet(core.NUMA))
		}
	}
	for _, core := range node.Cores {
		for cpu := range core.CPUs.All() {
			objects = append(objects, &element{kind: "PU", index: cpu, cpus: topology.NewCPUSet(cpu), domains: topology.NewCPUSet(core.NUMA)})
		}
	}
	slices.SortStableFunc(objects, func(a, b *element) int { return cmp.Compare(b.cpus.Len(), a.cpus.Len()) })
	return objects
}

// insert fails if the part straddles one that is there.
func (o *element) insert(part *element) (nests bool) {
	for _, child := range o.children {
		if !part.cpus.Intersect(child.cpus).IsEmpty() {
			return part.cpus.SubsetOf(child.cpus) && child.insert(part)
		}
	}
	o.children = append(o.children, part)
	return true
}

func (o *element) write(text *strings.Builder) {
	cpus, domains := mask(o.cpus), mask(o.domains)
	common := fmt.Sprintf(`os_index="%d" cpuset=%[2]q complete_cpuset=%[2]q nodeset=%[3]q complete_nodeset=%[3]q`, o.index, cpus, domains)
	fmt.Fprintf(text, "<object type=%q %s", o.kind, common)
	switch o.kind {
	case "Machine":
		fmt.Fprintf(text, " allowed_cpuset=%q allowed_nodeset=%q>\n", cpus, domains)
	case "Group": // it stands for a NUMA domain, whose memory hangs beside the CPUs
		fmt.Fprintf(text, ">\n<object type=\"NUMANode\" %s/>\n", common)
	case "L3Cache":
		text.WriteString(" depth=\"3\" cache_type=\"0\">\n")
	default:
		text.WriteString(">\n")
	}
	slices.SortFunc(o.children, func(a, b *element) int { return cmp.Compare(a.cpus.First(), b.cpus.First()) })
	for _, child := range o.children {
		child.write(text)
	}
	text.WriteString("</object>\n")
}

// mask writes a set as words of 32 bits, the highest first.
func mask(set topology.CPUSet) string {
	var words []uint32
	for bit := range set.All() {
		words = append(words, make([]uint32, bit/32+1-len(words))...)
		words[bit/32] |= 1 << (bit % 32)
	}
	var texts []string
	for _, word := range slices.Backward(words) {
		texts = append(texts, fmt.Sprintf("0x%08x", word))
	}
	return strings.Join(texts, ",")
}
