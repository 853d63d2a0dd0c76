//go:build linux && cgo

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// discover does not shut NVML down: exiting does that sooner.
func discover() ([]gpu, error) { return listGPUs(nvml.New()) }

// listGPUs returns the usable devices by PCI address, with each one that is in
// MIG mode replaced by its instances.
func listGPUs(library nvml.Interface) ([]gpu, error) {
	switch status := library.Init(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, errors.New("libnvidia-ml.so.1 was not found; install the NVIDIA driver")
	default:
		return nil, fmt.Errorf("starting NVML: %w", status)
	}
	devices, err := usableDevices(library)
	if err != nil {
		return nil, err
	}
	// Calling a function that the driver lacks would end the process.
	knowsMIG := library.Extensions().LookupSymbol("nvmlDeviceGetMigDeviceHandleByIndex") == nil

	gpus := []gpu{}
	for index, d := range devices {
		whole := gpu{PCI: fmt.Sprintf("%04x:%02x:%02x.0", d.pci.Domain, d.pci.Bus, d.pci.Device), Vendor: "nvidia", Index: index}
		if whole, err = describe(d.handle, whole); err != nil {
			return nil, err
		}
		parts := []gpu{whole}
		if knowsMIG && inMIGMode(d.handle) {
			if parts, err = migInstances(d.handle, whole); err != nil {
				return nil, err
			}
		}
		gpus = append(gpus, parts...)
	}
	return gpus, nil
}

type device struct {
	handle nvml.Device
	pci    nvml.PciInfo
}

// usableDevices leaves out what CUDA does not count either: devices that a
// cgroup withholds, and those that have failed.
func usableDevices(library nvml.Interface) ([]device, error) {
	count, status := library.DeviceGetCount()
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("counting GPUs: %w", status)
	}
	var devices []device
	for i := range count {
		var d device
		if d.handle, status = library.DeviceGetHandleByIndex(i); status == nvml.SUCCESS {
			d.pci, status = d.handle.GetPciInfo()
		}
		switch status {
		case nvml.SUCCESS:
			devices = append(devices, d)
		case nvml.ERROR_NO_PERMISSION, nvml.ERROR_GPU_IS_LOST:
		default:
			return nil, fmt.Errorf("reading GPU %d: %w", i, status)
		}
	}
	slices.SortStableFunc(devices, func(a, b device) int {
		return cmp.Or(cmp.Compare(a.pci.Domain, b.pci.Domain), cmp.Compare(a.pci.Bus, b.pci.Bus), cmp.Compare(a.pci.Device, b.pci.Device))
	})
	return devices, nil
}

// describe fills in what a handle knows. Only the UUID is essential.
func describe(handle nvml.Device, g gpu) (gpu, error) {
	var status nvml.Return
	if g.UUID, status = handle.GetUUID(); status != nvml.SUCCESS {
		return gpu{}, fmt.Errorf("reading the UUID of %s: %w", g.PCI, status)
	}
	if name, status := handle.GetName(); status == nvml.SUCCESS {
		g.Model = name
	}
	if memory, status := handle.GetMemoryInfo(); status == nvml.SUCCESS {
		g.Memory = memory.Total
	}
	return g, nil
}

func inMIGMode(handle nvml.Device) bool {
	current, _, status := handle.GetMigMode()
	return status == nvml.SUCCESS && current == nvml.DEVICE_MIG_ENABLE
}

func migInstances(handle nvml.Device, whole gpu) ([]gpu, error) {
	slots, status := handle.GetMaxMigDeviceCount()
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("counting the MIG instances of %s: %w", whole.PCI, status)
	}
	var instances []gpu
	for slot := range slots {
		mig, status := handle.GetMigDeviceHandleByIndex(slot)
		if status == nvml.ERROR_NOT_FOUND || status == nvml.ERROR_NO_PERMISSION {
			continue
		}
		if status != nvml.SUCCESS {
			return nil, fmt.Errorf("reading MIG instance %d of %s: %w", slot, whole.PCI, status)
		}
		instance, err := describe(mig, gpu{PCI: whole.PCI, Vendor: whole.Vendor, Index: whole.Index, Parent: whole.UUID})
		if err != nil {
			return nil, err
		}
		instances = append(instances, instance)
	}
	return instances, nil
}
