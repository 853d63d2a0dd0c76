package topology

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
)

// ProbeOptions adjusts Probe. The zero value suits a launch.
type ProbeOptions struct {
	// Getenv looks up the inherited visible-device lists; nil means os.LookupEnv.
	Getenv func(string) (string, bool)
	// Describe also fetches what only a person needs: the CPU model and PCI product names.
	Describe bool
}

// Probe reads the running machine: the CPUs within this process's affinity,
// the GPUs that it may use and that are left visible, and the NICs. Trouble
// with devices is a warning, never an error. It works on Linux only.
func Probe(ctx context.Context, options ProbeOptions) (node *Node, warnings []string, err error) {
	allowed, err := AllowedCPUs()
	if err != nil {
		return nil, nil, err
	}
	return machineRoot("").probe(ctx, allowed, options)
}

func (root machineRoot) probe(ctx context.Context, allowed CPUSet, options ProbeOptions) (*Node, []string, error) {
	if options.Getenv == nil {
		options.Getenv = os.LookupEnv
	}
	list, set := options.Getenv(cudaVisible)
	wantNVIDIA := !set || list != ""
	nvml := sync.OnceValues(func() ([]GPU, error) { return askNVML(ctx) })
	driver := wantNVIDIA && root.hasNVIDIADriver()
	if driver {
		// NVML takes far longer than all the rest, so it starts first. Its answer is read below.
		go func() { _, _ = nvml() }()
	}

	s := root.surveyCPUs(allowed)
	if options.Describe {
		s.model = root.cpuModel()
	}
	var onBus []GPU
	onBus, s.nics = root.pciDevices(options.Describe)
	if len(s.nics) > 1 {
		for i, nic := range s.nics {
			s.nics[i].Down = root.isDown(nic)
		}
	}
	s.gpus = root.amdGPUs(onBus)

	var warnings []string
	onBus = slices.DeleteFunc(onBus, func(gpu GPU) bool { return gpu.Vendor != NVIDIA })
	if driver || wantNVIDIA && len(onBus) > 0 { // NVML can load a driver that is not loaded yet
		gpus, err := nvml()
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		if err != nil {
			gpus = root.nvidiaGPUsWithoutNVML(onBus)
			outcome := "taking NVIDIA GPUs from the kernel, which does not show MIG instances"
			if len(gpus) == 0 {
				outcome = "no NVIDIA GPU is handed out"
			}
			warnings = append(warnings, fmt.Sprintf("%v; %s", err, outcome))
		}
		for _, gpu := range gpus {
			gpu.CPUs = root.nearDevice(gpu.PCI)
			s.gpus = append(s.gpus, gpu)
		}
	}

	node, err := s.node()
	if err != nil {
		return nil, nil, fmt.Errorf("this machine: %w", err)
	}
	return node.Visible(options.Getenv), warnings, nil
}
