package localeenv

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// usualPort stands in where no node was asked for a free one, as in a dry run.
const usualPort = 29500

func (j *Job) torch(c *changes, who Identity) {
	c.count("RANK", who.ID)
	c.count("WORLD_SIZE", who.Locales)
	c.count("LOCAL_RANK", who.LocalID)
	c.count("LOCAL_WORLD_SIZE", who.NumLocal)
	c.count("GROUP_RANK", who.Node)
	master := j.MasterHost
	if who.Nodes == 1 {
		master = "127.0.0.1"
	}
	c.set("MASTER_ADDR", cmp.Or(j.Inherited.Get("GOLAUNCH_MASTER_ADDR"), master))
	c.count("MASTER_PORT", cmp.Or(j.MasterPort, usualPort))
}

// torchGPUs returns the list whose entry i is locale i's GPU. CUDA refuses a
// list that names a GPU twice, so with too few GPUs it is shorter.
func torchGPUs(node *partition.NodePlan) []topology.GPU {
	var list []topology.GPU
	for _, part := range node.Partitions {
		if len(list) == len(node.Topology.GPUs) {
			break
		}
		if i := slices.IndexFunc(part.GPUs, func(gpu topology.GPU) bool { return !slices.Contains(list, gpu) }); i >= 0 {
			list = append(list, part.GPUs[i])
		}
	}
	return list
}

// Warnings returns what the user should know about the variables.
func (j *Job) Warnings() []string {
	if !j.Torch {
		return nil
	}
	for i := range j.Plan.Nodes {
		node := &j.Plan.Nodes[i]
		gpus, locales := len(torchGPUs(node)), len(node.Partitions)
		switch {
		case gpus > 0 && gpus < locales:
			return []string{fmt.Sprintf("--torch: a node has fewer GPUs (%d) than locales (%d), so set_device(LOCAL_RANK) and NCCL will fail; use -nl %dxgpu, or gloo", gpus, locales, len(j.Plan.Nodes))}
		case !node.Partitions[0].Oversubscribed && len(node.Partitions[0].GPUs) > 1:
			return []string{fmt.Sprintf("--torch shows each locale's first GPU only, so %d GPUs of a node are unused; -nl %dxgpu uses all", len(node.Topology.GPUs)-gpus, len(j.Plan.Nodes))}
		}
	}
	return nil
}
