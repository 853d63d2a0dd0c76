package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/topology"
)

// nodeMap draws a node as one band for each socket and NUMA domain: its cores
// on the left, one cell each, and the devices near them on the right.
type nodeMap struct {
	node *topology.Node
	cell func(core int) string // what stands for a core, perhaps painted
	gpu  func(index int) string
	nic  func(index int) string // these two follow a device's name
}

// band is the cores in one socket and NUMA domain. Devices that are near
// several bands go in one with no cores.
type band struct {
	socket, numa string
	cores        []int
	cpus         topology.CPUSet
	devices      []string
}

func (m nodeMap) bands() []*band {
	var bands []*band
	byDomain := map[[2]int]*band{}
	sets := map[*band][]topology.CPUSet{}
	for i, core := range m.node.Cores {
		key := [2]int{core.Socket, core.NUMA}
		if byDomain[key] == nil {
			byDomain[key] = &band{socket: "socket " + domainName(core.Socket), numa: "NUMA " + domainName(core.NUMA)}
			bands = append(bands, byDomain[key])
		}
		b := byDomain[key]
		b.cores, sets[b] = append(b.cores, i), append(sets[b], core.CPUs)
	}
	for _, b := range bands {
		b.cpus = b.cpus.Union(sets[b]...)
	}

	place := func(near topology.CPUSet, label string) {
		home := bandOf(&bands, near)
		home.devices = append(home.devices, label)
	}
	for i, name := range gpuNames(m.node.GPUs) {
		place(m.node.GPUs[i].CPUs, "GPU "+name+" "+shortPCI(m.node.GPUs[i].PCI)+m.gpu(i))
	}
	for i, nic := range m.node.NICs {
		place(nic.CPUs, "NIC "+nicName(nic)+m.nic(i))
	}
	return bands
}

// bandOf returns the band for a device, adding one if it is near several.
func bandOf(bands *[]*band, near topology.CPUSet) *band {
	var touched []*band
	for _, b := range *bands {
		if !b.cpus.Intersect(near).IsEmpty() {
			touched = append(touched, b)
		}
	}
	if len(touched) == 1 {
		return touched[0]
	}
	wide, at := &band{socket: "any socket"}, len(*bands)
	if len(touched) > 0 && !slices.ContainsFunc(touched, func(b *band) bool { return b.socket != touched[0].socket }) {
		wide = &band{socket: touched[0].socket, numa: "any NUMA"}
		for (*bands)[at-1].socket != wide.socket {
			at--
		}
	}
	if last := (*bands)[at-1]; last.cores == nil && last.socket == wide.socket {
		return last
	}
	*bands = slices.Insert(*bands, at, wide)
	return wide
}

func domainName(id int) string {
	if id == topology.Unknown {
		return "?"
	}
	return strconv.Itoa(id)
}

// draw prints the map, and reports whether it marks the borders of caches.
func (m nodeMap) draw(p page) (caches bool) {
	bands := m.bands()
	cells := make([]string, len(m.node.Cores))
	cellWidth := 1
	for i := range cells {
		cells[i] = m.cell(i)
		cellWidth = max(cellWidth, width(cells[i]))
	}
	var socketWidth, numaWidth, deviceWidth int
	for _, b := range bands {
		socketWidth, numaWidth = max(socketWidth, len(b.socket)), max(numaWidth, len(b.numa))
		for _, device := range b.devices {
			deviceWidth = max(deviceWidth, 2+width(device))
		}
	}
	perRow := 32
	for perRow > 4 && 2+socketWidth+2+numaWidth+1+perRow*(cellWidth+1)+deviceWidth > pageWidth {
		perRow /= 2
	}

	var rows [][]string
	for i, b := range bands {
		lines := slices.Collect(slices.Chunk(b.cores, perRow))
		for line := range max(len(lines), len(b.devices)) {
			row := make([]string, 4)
			if line == 0 && (i == 0 || bands[i-1].socket != b.socket) {
				row[0] = b.socket
			}
			if line == 0 {
				row[1] = b.numa
			}
			if line < len(lines) {
				row[2] = m.row(lines[line], cells, cellWidth)
				caches = caches || strings.Contains(row[2], "|")
			}
			if line < len(b.devices) {
				row[3] = b.devices[line]
			}
			rows = append(rows, row)
		}
	}
	p.table(nil, rows)
	return caches
}

func (m nodeMap) row(cores []int, cells []string, cellWidth int) string {
	var row strings.Builder
	for i, core := range cores {
		switch {
		case i == 0:
		case m.node.Cores[core].LLC != m.node.Cores[cores[i-1]].LLC:
			row.WriteByte('|')
		default:
			row.WriteByte(' ')
		}
		row.WriteString(strings.Repeat(" ", cellWidth-width(cells[core])) + cells[core])
	}
	return row.String()
}

// gpuNames returns short names: the index, with ".N" for a MIG instance, or an
// Intel card and tile. The vendor comes first on a node that has two.
func gpuNames(gpus []topology.GPU) []string {
	mixed := slices.ContainsFunc(gpus, func(gpu topology.GPU) bool { return gpu.Vendor != gpus[0].Vendor })
	names := make([]string, len(gpus))
	total, seen := map[string]int{}, map[string]int{}
	for i, gpu := range gpus {
		if names[i] = cmp.Or(gpu.Composite, strconv.Itoa(gpu.Index)); mixed {
			names[i] = string(gpu.Vendor) + names[i]
		}
		total[names[i]]++
	}
	for i, device := range names {
		if total[device] > 1 {
			names[i] = fmt.Sprintf("%s.%d", device, seen[device])
			seen[device]++
		}
	}
	return names
}

func nicName(nic topology.NIC) string { return cmp.Or(nic.Name, shortPCI(nic.PCI)) }

// shortPCI drops the usual domain, as lspci does.
func shortPCI(address string) string { return strings.TrimPrefix(address, "0000:") }
