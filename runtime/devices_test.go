//go:build cgo && linux

package runtime_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

func init() {
	workers["devices"] = func(_ context.Context, l *runtime.Locale) error {
		devices, err := l.Devices()
		if err != nil {
			return err
		}
		var names []string
		for _, d := range devices {
			names = append(names, d.Info().Name)
		}
		info := devices[0].Info()
		fmt.Println(names, "queues", info.Queues, "share", info.MPS, info.Multiprocessors, info.MemoryLimit)
		_, err = devices[0].Alloc(1)
		return err
	}
	workers["task waits for a message"] = func(ctx context.Context, l *runtime.Locale) error {
		ctx, cancel := context.WithTimeout(ctx, 9*time.Second) // after 10 s a further task starts in any case
		defer cancel()
		submit := func(work func() error) *scheduler.Future {
			return l.CPU().Scheduler.Submit(ctx, scheduler.Task{Run: func(s device.Stream) error { return cpu.Go(s, work) }})
		}
		got := []int{0}
		receiving := submit(func() error { _, err := runtime.Recv(ctx, l, 0, 0, got); return err })
		submit(func() error { return runtime.Send(ctx, l, 0, 0, []int{42}) })
		if err := receiving.Wait(ctx); err != nil {
			return err
		}
		fmt.Println("got", got)
		return nil
	}
}

func useFakeDriver(t *testing.T) {
	folder := t.TempDir()
	if out, err := exec.Command("gcc", "-shared", "-fPIC", "-o", filepath.Join(folder, "libcuda.so.1"), "testdata/libcuda.c").CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	t.Setenv("LD_LIBRARY_PATH", folder)
}

func TestChoiceOfDevice(t *testing.T) {
	useFakeDriver(t)
	const launched = "GOLAUNCH_LOCALE_ID=0 "
	for env, want := range map[string]string{
		"":                                      "[Fake0 Fake1]",
		"FAKE_INIT=100":                         "[CPU]",
		"FAKE_INIT=803":                         "error: starting the NVIDIA driver: CUDA error 803; to run on the CPU, set GOLAUNCH_DEVICE=cpu",
		"FAKE_INIT=100 GOLAUNCH_DEVICE=GPU":     "error: GOLAUNCH_DEVICE asks for a GPU",
		"FAKE_INIT=100 CUDA_VISIBLE_DEVICES=3":  "error: CUDA_VISIBLE_DEVICES names a GPU",
		"FAKE_INIT=100 CUDA_VISIBLE_DEVICES=-1": "[CPU]",
		"GOLAUNCH_DEVICE=tpu":                   "set it to cpu or gpu",
		launched:                                "[CPU]",
		launched + "GOLAUNCH_GPUS=0000:c1:00.0": "[Fake1]",
		launched + "GOLAUNCH_GPUS=0000:c1:00.0,0000:c0:00.0":        "[Fake1 Fake0]",
		launched + "GOLAUNCH_GPUS=0000:c0:00.0":                     "error: opening GPU 0000:c0:00.0",
		launched + "GOLAUNCH_GPUS=0000:99:00.0":                     "does not list 0000:99:00.0",
		launched + "GOLAUNCH_GPUS=0000:c0:00.0 FAKE_INIT=100":       "error: locale 0 was assigned GPU 0000:c0:00.0",
		launched + "GOLAUNCH_GPUS=0000:c0:00.0 GOLAUNCH_DEVICE=cpu": "[CPU]",
	} {
		expect(t, "devices", env, want)
	}
}

func TestWithoutADriverOnlyAnAssignedGPUIsAnError(t *testing.T) {
	folder := t.TempDir() // a broken file hides a real driver
	if err := os.WriteFile(filepath.Join(folder, "libcuda.so.1"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LD_LIBRARY_PATH", folder)
	expect(t, "devices", "", "[CPU]")
	expect(t, "devices", "GOLAUNCH_LOCALE_ID=0 GOLAUNCH_GPUS=0000:c0:00.0", "the NVIDIA driver does not load")
	expect(t, "identity", "GOLAUNCH_LOCALE_ID=0 GOLAUNCH_GPUS=0000:c0:00.0", "[0000:c0:00.0]")
}

func TestQueuesFollowTheSharers(t *testing.T) {
	useFakeDriver(t)
	for env, want := range map[string]string{
		"GOLAUNCH_GPU_SHARERS=1":                                    "cuInit saw [/] [Fake0 Fake1] queues 8",
		"GOLAUNCH_GPU_SHARERS=4":                                    "cuInit saw [4/2] [Fake0 Fake1] queues 4",
		"GOLAUNCH_GPU_SHARERS=32":                                   "cuInit saw [1/1] [Fake0 Fake1] queues 1",
		"GOLAUNCH_GPU_SHARERS=8 CUDA_DEVICE_MAX_COPY_CONNECTIONS=3": "cuInit saw [2/3]",
		"GOLAUNCH_GPU_SHARERS=32 CUDA_DEVICE_MAX_CONNECTIONS=16":    "cuInit saw [16/] [Fake0 Fake1] queues 16",
	} {
		expect(t, "devices", env, want)
	}
}

func TestTheShareUnderMPS(t *testing.T) {
	useFakeDriver(t)
	pipes := t.TempDir()
	if err := os.WriteFile(filepath.Join(pipes, "control"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	offered := "CUDA_MPS_PIPE_DIRECTORY=" + pipes + " "
	for env, want := range map[string]string{
		offered + "FAKE_MPS=1 GOLAUNCH_GPU_SHARERS=1":                           "cuInit saw [/] [Fake0 Fake1] queues 2 share true 32 0",
		offered + "FAKE_MPS=1 GOLAUNCH_GPU_SHARERS=4":                           "cuInit saw [/] [Fake0 Fake1] queues 2",
		offered + "FAKE_MPS=1 GOLAUNCH_GPU_SHARERS=16":                          "cuInit saw [1/1] [Fake0 Fake1] queues 1",
		offered + "FAKE_MPS=1 CUDA_DEVICE_MAX_CONNECTIONS=4":                    "queues 4",
		offered + "FAKE_MPS=1 GOLAUNCH_GPU_SHARE=split GOLAUNCH_GPU_MEMORY=512": "share true 32 512",
		offered + "GOLAUNCH_GPU_SHARE=mps":                                      "queues 2 share true",
		offered + "FAKE_MPS=0":                                                  "queues 8 share false",
		offered + "FAKE_MPS=0 GOLAUNCH_GPU_SHARE=mps":                           "error: GPU 0000:c0:00.0 would run outside MPS",
		"CUDA_MPS_PIPE_DIRECTORY=/nowhere GOLAUNCH_GPU_SHARERS=4":               "cuInit saw [4/2] [Fake0 Fake1] queues 4 share false",
		"CUDA_MPS_PIPE_DIRECTORY=/nowhere GOLAUNCH_GPU_SHARE=mps":               "would run outside MPS",
	} {
		expect(t, "devices", env, want)
	}
}

func TestATaskMayWaitForAMessageOnOneCore(t *testing.T) {
	expect(t, "task waits for a message", "GOMAXPROCS=1", "got [42]")
}
