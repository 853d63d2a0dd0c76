package topology

import (
	"fmt"
	"strings"
	"testing"
)

// driverInformation is the file of an H200 under driver 580.
const driverInformation = "Model: \t\t NVIDIA H200\nIRQ:   \t\t 41\nGPU UUID: \t %s\nVideo BIOS: \t 96.00.a5.00.1a\nBus Type: \t PCIe\n" +
	"DMA Size: \t 52 bits\nDMA Mask: \t 0xfffffffffffff\nBus Location: \t %s\nDevice Minor: \t %d\nGPU Firmware: \t 580.178.04\nGPU Excluded:\t No\n"

func TestAQuickProbeAsksNVMLOnlyInDoubt(t *testing.T) {
	const (
		second       = nvidiaDriver + "/gpus/0000:02:00.0/information"
		capabilities = nvidiaDriver + "/capabilities/"
		fromKernel   = "0 GPU-a NVIDIA H200 0,2; 1 GPU-b NVIDIA H200 1,3"
		fromNVML     = "0 GPU-nvml  0,2; one is left out"
	)
	withHelper(t, `echo '{"gpus": [{"pci": "0000:01:00.0", "vendor": "nvidia", "uuid": "GPU-nvml"}], "warnings": ["one is left out"]}'`)
	awake := func() files {
		id := pciID{0x0302, pciNVIDIA, 0x2335}
		return twoSockets().device("0000:01:00.0", id, "0,2").device("0000:02:00.0", id, "1,3").with(files{
			"dev/nvidiactl": "", "dev/nvidia0": "", "dev/nvidia1": "",
			nvidiaDriver + "/gpus/0000:01:00.0/information": fmt.Sprintf(driverInformation, "GPU-a", "0000:01:00.0", 1),
			second: fmt.Sprintf(driverInformation, "GPU-b", "0000:02:00.0", 0),
			// A file stands for each empty folder.
			capabilities + "gpu0/mig": "", capabilities + "gpu1/mig": "",
		})
	}
	changed := func(old, now string) files {
		return awake().with(files{second: strings.Replace(awake()[second], old, now, 1)})
	}
	quick := ProbeOptions{Quick: true, Getenv: environment()}
	for name, test := range map[string]struct {
		files   files
		options ProbeOptions
		want    string
	}{
		"no doubt":            {awake(), quick, fromKernel},
		"an inherited list":   {awake(), ProbeOptions{Quick: true, Getenv: environment(cudaVisible + "=1")}, "1 GPU-b NVIDIA H200 1,3"},
		"not asked for":       {awake(), ProbeOptions{Getenv: environment()}, fromNVML},
		"a description":       {awake(), ProbeOptions{Quick: true, Describe: true, Getenv: environment()}, fromNVML},
		"a MIG instance":      {awake().without("gpu0/mig").with(files{capabilities + "gpu0/mig/gi1/access": ""}), quick, fromNVML},
		"hidden capabilities": {awake().without("capabilities"), quick, fromNVML},
		"asleep":              {changed("GPU-b", "GPU-????????"), quick, fromNVML},
		"lost":                {changed("96.00.a5.00.1a", "??.??.??.??.??"), quick, fromNVML},
		"excluded":            {changed("Excluded:\t No", "Excluded:\t Yes"), quick, fromNVML},
		"not listed":          {awake().without(second), quick, fromNVML},
		"no device file":      {awake().without("dev/nvidia0"), quick, fromNVML},
	} {
		node, warnings, err := machineRoot(test.files.write(t)).probe(t.Context(), cpus("0-3"), test.options)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, gpu := range node.GPUs {
			got = append(got, fmt.Sprint(gpu.Index, " ", gpu.UUID, " ", gpu.Model, " ", gpu.CPUs))
		}
		same(t, name, strings.Join(append(got, warnings...), "; "), test.want)
	}
}
