//go:build linux && cgo

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/golaunch/golaunch/topology"
	"github.com/google/go-cmp/cmp"
)

func fakeDevice(bus uint32, uuid string) *mock.Device {
	return &mock.Device{
		GetPciInfoFunc:    func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Bus: bus}, nvml.SUCCESS },
		GetUUIDFunc:       func() (string, nvml.Return) { return uuid, nvml.SUCCESS },
		GetNameFunc:       func() (string, nvml.Return) { return "model", nvml.SUCCESS },
		GetMemoryInfoFunc: func() (nvml.Memory, nvml.Return) { return nvml.Memory{Total: 9}, nvml.SUCCESS },
		GetMigModeFunc:    func() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED },
	}
}

// withMIG puts a device in MIG mode. An empty UUID is an empty slot.
func withMIG(d *mock.Device, slots ...string) *mock.Device {
	d.GetMigModeFunc = func() (int, int, nvml.Return) { return nvml.DEVICE_MIG_ENABLE, nvml.DEVICE_MIG_ENABLE, nvml.SUCCESS }
	d.GetMaxMigDeviceCountFunc = func() (int, nvml.Return) { return len(slots), nvml.SUCCESS }
	d.GetMigDeviceHandleByIndexFunc = func(slot int) (nvml.Device, nvml.Return) {
		if slots[slot] == "" {
			return nil, nvml.ERROR_NOT_FOUND
		}
		return fakeDevice(0, slots[slot]), nvml.SUCCESS
	}
	return d
}

// fakeLibrary lists devices. A nil one is withheld by a cgroup.
func fakeLibrary(lookupErr error, devices ...*mock.Device) *mock.Interface {
	return &mock.Interface{
		InitFunc:           func() nvml.Return { return nvml.SUCCESS },
		DeviceGetCountFunc: func() (int, nvml.Return) { return len(devices), nvml.SUCCESS },
		DeviceGetHandleByIndexFunc: func(i int) (nvml.Device, nvml.Return) {
			if devices[i] == nil {
				return nil, nvml.ERROR_NO_PERMISSION
			}
			return devices[i], nvml.SUCCESS
		},
		ExtensionsFunc: func() nvml.ExtendedInterface {
			return &mock.ExtendedInterface{LookupSymbolFunc: func(string) error { return lookupErr }}
		},
	}
}

// The result goes through the topology package, so the two cannot drift apart.
func TestListGPUs(t *testing.T) {
	found, err := listGPUs(fakeLibrary(nil,
		fakeDevice(0xc1, "GPU-d"), nil, withMIG(fakeDevice(0x41, "GPU-b"), "MIG-1", "", "MIG-2"),
		withMIG(fakeDevice(0x81, "GPU-c"), ""), fakeDevice(0x03, "GPU-a")))
	if err != nil || found.Warnings != nil {
		t.Fatal(err, found.Warnings)
	}
	list, err := json.Marshal(found.GPUs)
	if err != nil {
		t.Fatal(err)
	}
	var node topology.Node
	if err := json.Unmarshal(fmt.Appendf(nil, `{"format": 1, "cores": [{"cpus": "0"}], "gpus": %s}`, list), &node); err != nil {
		t.Fatal(err)
	}
	want := func(pci, uuid, parent string, index int) topology.GPU {
		return topology.GPU{PCI: pci, Vendor: topology.NVIDIA, UUID: uuid, Parent: parent, Index: index, CPUs: node.CPUs(), Model: "model", Memory: 9}
	}
	if diff := cmp.Diff([]topology.GPU{
		want("0000:03:00.0", "GPU-a", "", 0),
		want("0000:41:00.0", "MIG-1", "GPU-b", 1),
		want("0000:41:00.0", "MIG-2", "GPU-b", 1),
		want("0000:c1:00.0", "GPU-d", "", 3),
	}, node.GPUs); diff != "" {
		t.Error(diff)
	}
}

func TestOldDriver(t *testing.T) {
	d := fakeDevice(1, "GPU-a")
	d.GetMigModeFunc = nil // the mock panics if it is called
	d.GetMemoryInfoFunc = func() (nvml.Memory, nvml.Return) { return nvml.Memory{}, nvml.ERROR_NOT_SUPPORTED }
	found, err := listGPUs(fakeLibrary(errors.New("undefined symbol"), d))
	if err != nil || len(found.GPUs) != 1 || found.GPUs[0].UUID != "GPU-a" {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestAFailedGPUAloneIsLeftOut(t *testing.T) {
	for name, spoil := range map[string]func(*mock.Device){
		"GPU 1": func(d *mock.Device) {
			d.GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{}, nvml.ERROR_UNKNOWN }
		},
		"GPU 0000:02:00.0": func(d *mock.Device) {
			d.GetUUIDFunc = func() (string, nvml.Return) { return "", nvml.ERROR_GPU_IS_LOST }
		},
		"ERROR_GPU_IS_LOST": func(d *mock.Device) {
			d.GetMigModeFunc = func() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_GPU_IS_LOST }
		},
		"ERROR_RESET_REQUIRED": func(d *mock.Device) {
			d.GetMemoryInfoFunc = func() (nvml.Memory, nvml.Return) { return nvml.Memory{}, nvml.ERROR_RESET_REQUIRED }
		},
		"MIG instance 0 of GPU 0000:02:00.0": func(d *mock.Device) {
			withMIG(d, "MIG-1").GetMigDeviceHandleByIndexFunc = func(int) (nvml.Device, nvml.Return) { return nil, nvml.ERROR_UNKNOWN }
		},
	} {
		sick := fakeDevice(2, "GPU-b")
		spoil(sick)
		found, err := listGPUs(fakeLibrary(nil, fakeDevice(1, "GPU-a"), sick, fakeDevice(3, "GPU-c")))
		if err != nil || len(found.GPUs) != 2 || found.GPUs[1].UUID != "GPU-c" || len(found.Warnings) != 1 || !strings.Contains(found.Warnings[0], name) {
			t.Errorf("%s: got %v, %v", name, found, err)
		}
	}
}

func TestFailures(t *testing.T) {
	for want, library := range map[string]nvml.Interface{
		"install the NVIDIA driver": nvml.New(nvml.WithLibraryPath("/nonexistent/libnvidia-ml.so.1")),
		"DRIVER_NOT_LOADED":         &mock.Interface{InitFunc: func() nvml.Return { return nvml.ERROR_DRIVER_NOT_LOADED }},
	} {
		if _, err := listGPUs(library); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}
}
