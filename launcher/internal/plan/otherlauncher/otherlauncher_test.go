package otherlauncher

import (
	"fmt"
	"strings"
	"testing"
)

// The end-to-end tests run srun, Hydra and Open MPI themselves.
func TestFind(t *testing.T) {
	const step = "SLURM_LOCALID=0 SLURM_PROCID=4 SLURM_NTASKS=5 SLURM_NODEID=2 SLURM_STEP_NUM_NODES=3 SLURM_STEP_TASKS_PER_NODE=2(x2),1 "
	for env, want := range map[string]string{
		step:                  "srun {4 5 0 1 2 3 0} 2",
		step + "LOCAL_RANK=0": "srun {4 5 0 1 2 3 0} 2",
		step + "LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 RANK=5 WORLD_SIZE=8 GROUP_RANK=1": "torchrun {5 8 1 4 1 2 0} 4",
		"FLUX_TASK_LOCAL_ID=1 FLUX_TASK_RANK=4 FLUX_JOB_SIZE=6 FLUX_JOB_NNODES=2": "flux run {4 6 1 3 1 2 0} 3",
		"SLURM_LOCALID=0 SLURM_PROCID=0":                                          "found no local rank",
		"MPI_LOCALRANKID=2 MPI_LOCALNRANKS=2":                                     "local rank 2 of 2",
		"MPI_LOCALRANKID=one MPI_LOCALNRANKS=2":                                   `MPI_LOCALRANKID is "one"`,
	} {
		rank, err := Find(strings.Fields(env))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(rank.Launcher, " ", rank.Identity, " ", rank.PerNode)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", env, got, want)
		}
	}
}
