// Package localeenv turns a plan into each locale's variables. The dry run,
// the launch and the wrapper all use it.
package localeenv

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// Job is all that the variables depend on.
type Job struct {
	Plan      *partition.Plan
	Inherited environ.List
	Slurm     bool
	GPUQueues int

	Torch      bool
	MasterHost string
	MasterPort int
}

// Identity is a locale's place in its job.
type Identity struct {
	ID, Locales       int
	LocalID, NumLocal int
	Node, Nodes       int
}

// changes is a list for environ.List.With.
type changes []string

func (c *changes) set(key, value string)   { *c = append(*c, key+"="+value) }
func (c *changes) count(key string, n int) { c.set(key, strconv.Itoa(n)) }
func (c *changes) remove(keys ...string)   { *c = append(*c, keys...) }

// Changes returns what the launcher does to a locale's environment: KEY=VALUE
// sets, and a bare KEY removes.
func (j *Job) Changes(node, local int) []string {
	plan := &j.Plan.Nodes[node]
	who := Identity{
		ID: plan.FirstID + local, Locales: j.Plan.Locales,
		LocalID: local, NumLocal: len(plan.Partitions),
		Node: node, Nodes: len(j.Plan.Nodes),
	}
	c := changes(j.Placement(who, plan))
	c.count(contract.EnvPMIFD, contract.PMIFD)
	c.count(contract.EnvPMIRank, who.ID)
	c.count(contract.EnvPMISize, who.Locales)
	if j.Slurm {
		c.count("SLURM_PROCID", who.ID)
		c.count("SLURM_LOCALID", who.LocalID)
		c.count("SLURM_NTASKS", who.Locales)
		c.count("SLURM_NPROCS", who.Locales)
	}
	if j.Torch {
		j.torch(&c, who)
	}
	return c
}

// Placement returns the part of Changes that describes the partition, which is
// all that is set under another launcher.
func (j *Job) Placement(who Identity, node *partition.NodePlan) []string {
	part := &node.Partitions[min(who.LocalID, len(node.Partitions)-1)]
	c := make(changes, 0, 24)
	c.count(contract.EnvLocaleID, who.ID)
	c.count(contract.EnvNumLocales, who.Locales)
	c.count(contract.EnvLocalID, who.LocalID)
	c.count(contract.EnvNumLocal, who.NumLocal)
	c.count(contract.EnvNodeID, who.Node)
	c.count(contract.EnvNumNodes, who.Nodes)
	c.set(contract.EnvCPUs, part.CPUs.String())
	c.set(contract.EnvNUMA, join(part.NUMA, strconv.Itoa))
	c.set(contract.EnvGPUs, join(part.GPUs, func(gpu topology.GPU) string { return gpu.PCI }))
	nic := ""
	if part.NIC != nil {
		nic = cmp.Or(part.NIC.Name, part.NIC.PCI)
	}
	c.set(contract.EnvNIC, nic)
	shared := "0"
	if part.Oversubscribed {
		shared = "1"
	}
	c.set(contract.EnvOversubscribed, shared)
	c.count(contract.EnvGPUSharers, part.GPUSharers)
	if j.Inherited.Get("OMP_NUM_THREADS") == "" {
		c.count("OMP_NUM_THREADS", part.Threads)
	}
	if j.GPUQueues > 0 {
		c.count(contract.EnvCUDAQueues, j.GPUQueues)
	}
	visible := part.GPUs
	if j.Torch {
		visible = torchGPUs(node)
	}
	showGPUs(&c, visible, node.Topology)
	return c
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ",")
}
