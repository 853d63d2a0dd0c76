package runtime

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/cuda"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/scheduler"
	"github.com/golaunch/golaunch/runtime/streampool"
)

// envDevice overrides the choice of device: "cpu", or "gpu" to insist on one.
const envDevice = "GOLAUNCH_DEVICE"

// Device is one of the locale's devices with its stream pool and scheduler. The
// Locale closes those two.
type Device struct {
	device.Device
	Pool      *streampool.Pool
	Scheduler *scheduler.Scheduler
}

func newDevice(d device.Device) *Device {
	pool := streampool.New(d, streampool.Options{})
	return &Device{Device: d, Pool: pool, Scheduler: scheduler.New(pool, scheduler.Options{})}
}

// Device returns the first of [Locale.Devices].
func (l *Locale) Device() (*Device, error) {
	devices, err := l.Devices()
	if err != nil {
		return nil, err
	}
	return devices[0], nil
}

// Devices returns the locale's GPUs, or its CPU if it has none. A GPU that was
// assigned but cannot be used is an error; set GOLAUNCH_DEVICE=cpu to do
// without it.
func (l *Locale) Devices() ([]*Device, error) {
	l = l.process()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, backend.Closed("locale")
	}
	if l.devices == nil {
		gpus, err := l.findGPUs()
		if err != nil {
			return nil, err
		}
		for _, gpu := range gpus {
			l.devices = append(l.devices, newDevice(gpu))
		}
		if len(gpus) == 0 {
			l.devices = []*Device{l.lockedCPU()}
		}
	}
	return slices.Clone(l.devices), nil
}

// CPU returns the locale's cores as a device, also when it has GPUs.
func (l *Locale) CPU() *Device {
	l = l.process()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lockedCPU()
}

func (l *Locale) lockedCPU() *Device {
	if l.cpu == nil {
		l.cpu = newDevice(cpu.New())
		if l.closed {
			_ = drain([]*Device{l.cpu}) // unused, so it cannot fail
		}
	}
	return l.cpu
}

// namesGPU matches a CUDA_VISIBLE_DEVICES whose first entry is a GPU.
var namesGPU = regexp.MustCompile(`^\s*(\d|GPU-|MIG-)`)

// findGPUs returns none if the CPU is the right device.
func (l *Locale) findGPUs() ([]device.Device, error) {
	var demand string // why having no GPU would be an error
	switch choice := strings.ToLower(strings.TrimSpace(os.Getenv(envDevice))); {
	case choice == "cpu":
		return nil, nil
	case choice == "gpu":
		demand = envDevice + " asks for a GPU"
	case choice != "":
		return nil, fmt.Errorf("%s is %q: set it to cpu or gpu, or unset it", envDevice, choice)
	case len(l.GPUs) > 0:
		demand = fmt.Sprintf("locale %d was assigned GPU %s", l.ID, strings.Join(l.GPUs, ","))
	case l.launched:
		return nil, nil
	case namesGPU.MatchString(os.Getenv(contract.EnvCUDADevices)):
		demand = contract.EnvCUDADevices + " names a GPU"
	}
	gpus, err := cuda.Devices()
	if err == nil {
		gpus, err = l.ownGPUs(gpus)
	}
	switch {
	case err == nil:
		return gpus, nil
	case demand != "":
		err = fmt.Errorf("%s, but CUDA cannot open it: %w", demand, err)
	case errors.Is(err, cuda.ErrNoGPU):
		return nil, nil
	}
	return nil, fmt.Errorf("%w; to run on the CPU, set %s=cpu", err, envDevice)
}

// ownGPUs picks the assigned GPUs out of the visible ones.
func (l *Locale) ownGPUs(visible []device.Device) ([]device.Device, error) {
	if len(l.GPUs) == 0 {
		return visible, nil
	}
	// Under --torch all the node's GPUs are visible and entry i is locale i's.
	// Only that position tells MIG instances apart, as they share an address.
	if len(l.GPUs) == 1 && l.LocalID < len(visible) && strings.EqualFold(visible[l.LocalID].Info().PCI, l.GPUs[0]) {
		return visible[l.LocalID : l.LocalID+1], nil
	}
	var own []device.Device
	for _, pci := range l.GPUs {
		i := slices.IndexFunc(visible, func(d device.Device) bool { return strings.EqualFold(d.Info().PCI, pci) })
		if i < 0 {
			return nil, fmt.Errorf("the NVIDIA driver does not list %s under %s=%q", pci, contract.EnvCUDADevices, os.Getenv(contract.EnvCUDADevices))
		}
		own = append(own, visible[i])
		visible = slices.Delete(visible, i, i+1)
	}
	return own, nil
}

// drain closes schedulers and pools, ignoring nil entries and repeats. The
// devices stay open: a process exits sooner if it leaves its contexts to the kernel.
func drain(devices []*Device) (err error) {
	devices = slices.DeleteFunc(devices, func(d *Device) bool { return d == nil })
	// All schedulers drain first, since a task may use any device.
	for _, d := range devices {
		d.Scheduler.Close()
	}
	for _, d := range devices {
		err = errors.Join(err, d.Pool.Close())
	}
	return err
}
