package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

func init() {
	workers["identity"] = func(_ context.Context, l *runtime.Locale) error {
		_, err := fmt.Printf("%d/%d local %d/%d node %d/%d %v %v %q %v %d cpus %s\n", l.ID, l.NumLocales, l.LocalID, l.NumLocal,
			l.NodeID, l.NumNodes, l.NUMA, l.GPUs, l.NIC, l.Oversubscribed, l.GPUSharers, l.CPUs)
		return err
	}
}

func TestIdentity(t *testing.T) {
	for env, want := range map[string]string{
		"": `0/1 local 0/1 node 0/1 [] [] "" false 0 cpus`,
		"PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2": "3/4 local 1/2 node 0/0",
		"GOLAUNCH_LOCALE_ID=5 GOLAUNCH_NUM_LOCALES=8 GOLAUNCH_LOCAL_ID=1 GOLAUNCH_NUM_LOCAL=4 GOLAUNCH_NODE_ID=1 GOLAUNCH_NUM_NODES=2 " +
			"GOLAUNCH_CPUS=4-7,68 GOLAUNCH_NUMA=2,3 GOLAUNCH_GPUS=0000:01:00.0,0000:02:00.0 GOLAUNCH_NIC=mlx5_0 GOLAUNCH_OVERSUBSCRIBED=1 " +
			"GOLAUNCH_GPU_SHARERS=4 PMI_RANK=0 PMI_SIZE=2": `5/8 local 1/4 node 1/2 [2 3] [0000:01:00.0 0000:02:00.0] "mlx5_0" true 4 cpus 4-7,68`,
		"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_LOCAL_SIZE=3 " +
			"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2": "2/3 local 2/3 node 0/1",
		"SLURM_PROCID=7 SLURM_STEP_NUM_TASKS=9 SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_NUM_NODES=4 " +
			"SLURM_STEP_TASKS_PER_NODE=3(x2),2,1": "7/9 local 1/2 node 2/4",
		"SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_LOCALID=0":                       "0/1 local 0/1 node 0/1", // a batch script
		"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=two": `error: SLURM_STEP_TASKS_PER_NODE holds "two"`,
		"GOLAUNCH_LOCALE_ID=one":                                              `error: GOLAUNCH_LOCALE_ID holds "one"`,
		"GOLAUNCH_LOCALE_ID=2 GOLAUNCH_NUM_LOCALES=2":                         "error: GOLAUNCH_LOCALE_ID (2) must be below GOLAUNCH_NUM_LOCALES (2)",
	} {
		expect(t, "identity", env, want)
	}
}

func TestOneLocaleAtATimeAndCloseDrains(t *testing.T) {
	locale, err := runtime.Init()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := runtime.Init(); err == nil {
		t.Error("a second Init succeeded")
	}
	ran := 0
	for range 100 {
		locale.CPU().Scheduler.Submit(t.Context(), scheduler.Task{Run: func(device.Stream) error { ran++; return nil }})
	}
	if err := errors.Join(locale.Close(), locale.Close()); err != nil || ran != 100 {
		t.Errorf("Close returned %v after %d tasks", err, ran)
	}
	_, err = locale.Device()
	if !errors.Is(err, device.ErrClosed) || !errors.Is(locale.Barrier(t.Context()), device.ErrClosed) {
		t.Errorf("a closed locale still works: %v", err)
	}
}
