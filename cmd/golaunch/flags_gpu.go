package main

// gpuFlags are the flags for how locales use their GPUs.
func (c *command) gpuFlags() group {
	j := &c.job
	return group{"Using GPUs", []option{
		{name: "gpu-queues", argument: "N", usage: "CUDA hardware queues, 1 to 32; fewer start faster", set: countBetween(&j.GPUQueues, 1, 32), scope: anywhere},
	}}
}
