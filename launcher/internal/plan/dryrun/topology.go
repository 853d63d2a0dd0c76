package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/topology"
)

func (p page) topology(hosts []string, nodes []*topology.Node) {
	for i, group := range fold(nodes, func(int) string { return "" }) {
		if i > 0 {
			p.line("")
		}
		node := nodes[group[0]]
		p.heading(group, hosts, node)
		p.line("")
		p.coreMap(node)
		p.devices(node)
	}
}

// coreMap shows each core by its first CPU.
func (p page) coreMap(node *topology.Node) {
	nothing := func(int) string { return "" }
	caches := nodeMap{node: node, gpu: nothing, nic: nothing, cell: func(i int) string {
		core := node.Cores[i]
		if core.Kind == topology.Efficiency {
			return p.paint(faint, fmt.Sprintf("%de", core.CPUs.First()))
		}
		return p.paint(inkOf(max(core.LLC, 0)), fmt.Sprint(core.CPUs.First()))
	}}.draw(p)
	legend := []string{"a number is a core, by its first CPU"}
	if slices.ContainsFunc(node.Cores, func(core topology.Core) bool { return core.Kind == topology.Efficiency }) {
		legend = append(legend, "e efficiency")
	}
	p.legend(legend, caches)
}

func (p page) legend(entries []string, caches bool) {
	if caches {
		entries = append(entries, "| next cache")
	}
	p.line("  %s", p.paint(faint, "("+strings.Join(entries, "; ")+")"))
}

func (p page) devices(node *topology.Node) {
	var gpus, nics [][]string
	for i, name := range gpuNames(node.GPUs) {
		gpu := node.GPUs[i]
		product := cmp.Or(gpu.Model, string(gpu.Vendor))
		if gpu.Memory > 0 {
			product += fmt.Sprintf(", %.0f GiB", float64(gpu.Memory)/(1<<30))
		}
		gpus = append(gpus, []string{name, gpu.PCI, gpu.UUID, product})
	}
	for _, nic := range node.NICs {
		class, speed := string(nic.Class), ""
		if nic.Down {
			class += ", down"
		}
		if nic.Speed > 0 {
			speed = fmt.Sprintf("%.1f GB/s", float64(nic.Speed)/1000)
		}
		nics = append(nics, []string{nicName(nic), nic.PCI, class, speed, nic.Model})
	}
	if gpus != nil {
		p.line("")
		p.table([]string{"GPU", "PCI", "UUID", "MODEL"}, gpus)
	}
	if nics != nil {
		p.line("")
		p.table([]string{"NIC", "PCI", "CLASS", "PCI LINK", "MODEL"}, nics)
	}
}
