package main

import "github.com/golaunch/golaunch/launcher"

// gpuFlags are the flags for how locales use their GPUs.
func (c *command) gpuFlags() group {
	j := &c.job
	share := oneOf("gpu-share", "HOW", "sharers of a GPU: in turn, at once, or in equal shares", launchOnly,
		func(how string) { j.GPUShare = launcher.GPUShare(how) },
		string(launcher.ShareTime), string(launcher.ShareMPS), string(launcher.ShareSplit))
	share.common = true
	return group{"Using GPUs", []option{
		share,
		{name: "gpu-memory", argument: "SIZE", usage: "each locale's limit on its GPU, such as 10G; implies mps", set: func(value string) (err error) {
			j.GPUMemory, err = launcher.ParseGPUMemory(value)
			return err
		}},
		{name: "gpu-queues", argument: "N", usage: "CUDA hardware queues, 1 to 32; fewer start faster", set: countBetween(&j.GPUQueues, 1, 32), scope: anywhere},
	}}
}
