package pmix

import (
	"strings"

	"github.com/golaunch/golaunch/topology"
)

// appendBinding says where on the node a rank is bound. A library that is not
// told takes it for unbound, which is safe.
func appendBinding(entries packed, node *topology.Node, cpuList string) packed {
	cpus, err := topology.ParseCPUSet(cpuList)
	if text := locality(node, cpus); err == nil && text != "" {
		return entries.textEntry("pmix.locstr", text).textEntry("pmix.cpuset", cpus.String())
	}
	return entries
}

// locality lists the parts of a node that some CPUs touch, level by level, such
// as SK0:L30:L22-3:L12-3:CR2-3:HT2-3,6-7:NM0. Two ranks share a level if their
// lists for it meet. The inner caches are taken to be each core's own.
func locality(node *topology.Node, cpus topology.CPUSet) string {
	var sockets, lastCaches, cores, domains []int
	for i, core := range node.Cores {
		if core.CPUs.Intersect(cpus).IsEmpty() {
			continue
		}
		sockets, cores = append(sockets, core.Socket), append(cores, i)
		if core.LLC != topology.Unknown {
			lastCaches = append(lastCaches, core.LLC)
		}
		if core.NUMA != topology.Unknown {
			domains = append(domains, core.NUMA)
		}
	}
	if cores == nil {
		return ""
	}
	var levels []string
	for _, level := range []struct {
		name  string
		parts []int
	}{{"SK", sockets}, {"L3", lastCaches}, {"L2", cores}, {"L1", cores}, {"CR", cores}, {"HT", cpus.List()}, {"NM", domains}} {
		if level.parts != nil {
			levels = append(levels, level.name+topology.NewCPUSet(level.parts...).String())
		}
	}
	return strings.Join(levels, ":")
}
