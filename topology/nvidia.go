package topology

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	nvmlHelper   = "golaunch-nvml"
	nvidiaDriver = "/proc/driver/nvidia"

	// nvmlTimeout allows for waking many GPUs that are not in persistence mode.
	nvmlTimeout = 20 * time.Second
)

func (root machineRoot) hasNVIDIADriver() bool {
	return root.exists("/dev/nvidiactl") || root.exists(nvidiaDriver)
}

func findNVMLHelper() (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), nvmlHelper)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(nvmlHelper)
	if err != nil {
		return "", errors.New(nvmlHelper + " is not beside golaunch or on PATH")
	}
	return path, nil
}

// askNVML runs the helper, which keeps cgo and the driver's library out of this process.
func askNVML(ctx context.Context) ([]GPU, error) {
	path, err := findNVMLHelper()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, nvmlTimeout)
	defer cancel()
	helper := exec.CommandContext(ctx, path)
	// The helper's NVML symbols resolve only once it has loaded the library.
	helper.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LD_BIND_NOW=") })
	helper.WaitDelay = time.Second
	output, err := helper.Output()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s did not answer in time", nvmlHelper)
	}
	if err != nil {
		cause := err.Error()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			line, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
			cause = cmp.Or(strings.TrimPrefix(line, nvmlHelper+": "), cause)
		}
		return nil, fmt.Errorf("%s failed: %.200s", nvmlHelper, printable(cause))
	}

	var answer struct{ GPUs []savedGPU }
	if err := json.Unmarshal(output, &answer); err != nil {
		return nil, fmt.Errorf("%s gave a bad answer: %w", nvmlHelper, err)
	}
	gpus := make([]GPU, len(answer.GPUs))
	for i, listed := range answer.GPUs {
		if gpus[i], err = listed.gpu(); err != nil {
			return nil, fmt.Errorf("%s gave a bad answer: %w", nvmlHelper, err)
		}
	}
	return gpus, nil
}

// addDriverInformation adds what the NVIDIA kernel driver says of a GPU, and
// returns its device file, or "" if the driver does not list it.
func (root machineRoot) addDriverInformation(gpu *GPU) (device string) {
	for line := range strings.Lines(root.read(nvidiaDriver + "/gpus/" + gpu.PCI + "/information")) {
		name, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); {
		case strings.Contains(value, "?"), value == "Unknown": // the GPU is not initialised yet
		case name == "Model":
			gpu.Model = value
		case name == "GPU UUID" && checkUUID(value) == nil:
			gpu.UUID = value
		case name == "Device Minor" && isDigits(value):
			device = "/dev/nvidia" + value
		}
	}
	return device
}

// nvidiaGPUsWithoutNVML returns the GPUs that the kernel driver lists and this
// process may use. A sandbox may hide that list; then the PCI bus stands in,
// provided that none of its GPUs is withheld.
func (root machineRoot) nvidiaGPUsWithoutNVML(onBus []GPU) []GPU {
	var gpus []GPU
	listed := false
	for _, entry := range root.names(nvidiaDriver + "/gpus") {
		address, err := parsePCIAddress(entry)
		if err != nil {
			continue
		}
		gpu := GPU{PCI: address, Vendor: NVIDIA}
		if device := root.addDriverInformation(&gpu); device != "" {
			if listed = true; root.mayUse(device) {
				gpus = append(gpus, gpu)
			}
		}
	}
	if !listed {
		usable := slices.DeleteFunc(root.numbered("/dev", "nvidia"), func(minor int) bool {
			return !root.mayUse(fmt.Sprintf("/dev/nvidia%d", minor))
		})
		if len(usable) >= len(onBus) {
			gpus = onBus
		}
	}
	numberGPUs(gpus)
	return gpus
}
