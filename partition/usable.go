package partition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/topology"
)

// coresOfKind returns the cores that --core-kind selects.
func coresOfKind(node *topology.Node, kind CoreKind) ([]topology.Core, error) {
	if len(node.Cores) == 0 {
		return nil, errors.New("the topology has no cores")
	}
	cores := slices.DeleteFunc(slices.Clone(node.Cores), func(core topology.Core) bool {
		return (core.Kind == topology.Efficiency) != (kind == EfficiencyCores)
	})
	if len(cores) == 0 && kind == EfficiencyCores {
		return nil, errors.New("the node has no efficiency cores; drop --core-kind efficiency")
	}
	// A job confined to efficiency cores has nothing better to run on.
	if len(cores) == 0 || kind == AllCores {
		return node.Cores, nil
	}
	return cores, nil
}

// reserve returns the CPUs of count cores, spread evenly over the domains and
// first in each.
func reserve(cores []topology.Core, count int) (topology.CPUSet, error) {
	if count == 0 {
		return topology.CPUSet{}, nil
	}
	if count >= len(cores) {
		return topology.CPUSet{}, fmt.Errorf("cannot reserve %s: the node has %d, and the locales need one; lower --reserve-cores",
			counted(count, "core", "cores"), len(cores))
	}
	withoutGPUs := &topology.Node{Cores: cores}
	m := newMachine(withoutGPUs, withoutGPUs.CPUs(), topology.CPUSet{})
	return m.partition(slices.Concat(m.tree(m.usable).choose(m.objects(unitCore), count)...)).CPUs, nil
}

// Cores returns the cores as the setting has them counted: whole, with only
// their first thread, or one for each thread.
func (s SMT) Cores(cores []topology.Core) []topology.Core {
	if s == SMTWhole {
		return cores
	}
	var threads []topology.Core
	for _, core := range cores {
		for cpu := range core.CPUs.All() {
			core.CPUs = topology.NewCPUSet(cpu)
			if threads = append(threads, core); s == SMTOff {
				break
			}
		}
	}
	return threads
}

// freeGPUs returns the GPUs that the job may be given.
func freeGPUs(node *topology.Node, r Request, held Held) ([]topology.GPU, error) {
	if r.HidesGPUs() {
		return nil, nil
	}
	var free []topology.GPU
	for i, gpu := range node.GPUs {
		if !slices.Contains(held.GPUs, i) {
			free = append(free, gpu)
		}
	}
	if len(free) == 0 && len(node.GPUs) > 0 {
		return nil, errors.New("other jobs hold all the node's GPUs")
	}
	return slices.Clip(free), nil
}

// wholeCores widens a set of CPUs to all the threads of their cores.
func wholeCores(node *topology.Node, cpus topology.CPUSet) topology.CPUSet {
	var touched []topology.CPUSet
	for _, core := range node.Cores {
		if !core.CPUs.Intersect(cpus).IsEmpty() {
			touched = append(touched, core.CPUs)
		}
	}
	return topology.CPUSet{}.Union(touched...)
}
