package slurm

import (
	"fmt"
	"strings"
	"testing"
)

// The variables are as real releases set them. The end-to-end tests compare with srun itself.
func TestTasks(t *testing.T) {
	for variables, want := range map[string]string{
		"TASKS_PER_NODE=4(x3)":                                              "[0 1 2]",
		"NTASKS=4 TASKS_PER_NODE=2,1(x2)":                                   "[0 0 1 2]",
		"NTASKS=4 TASKS_PER_NODE=2,1(x2) DISTRIBUTION=cyclic:block":         "[0 1 2 0]",
		"NTASKS=7 TASKS_PER_NODE=4,2,1 DISTRIBUTION=plane DIST_PLANESIZE=2": "[0 0 1 1 2 0 0]",
		"NTASKS=4 TASKS_PER_NODE=3(x3) NTASKS_PER_NODE=3":                   "[0 0 1 2]",
		"NTASKS_PER_NODE=2":                                                 "[0 0 1 1 2 2]",
		"NTASKS=5 JOB_CPUS_PER_NODE=4(x3) DISTRIBUTION=block,pack":          "[0 0 0 0 1]",
		"NTASKS=1 TASKS_PER_NODE=1 JOB_CPUS_PER_NODE=2(x3)":                 "[0]",
		"NTASKS=4 DISTRIBUTION=arbitrary ARBITRARY_NODELIST=n[3,1,3,2]":     "[2 0 2 1]",
		"NTASKS=9 NTASKS_HET_GROUP_0=2 JOB_NODELIST_HET_GROUP_0=n1":         "[0 0]",
		"NTASKS=4 DISTRIBUTION=arbitrary ARBITRARY_NODELIST=n[1-3]":         "hosts for 3 tasks of 4",
		"NTASKS=1 DISTRIBUTION=arbitrary ARBITRARY_NODELIST=m1":             "m1 is not in the job",
		"NTASKS=many": `SLURM_NTASKS is "many"`,
	} {
		a, err := ReadAllocation(strings.Fields(strings.ReplaceAll(" JOB_NODELIST=n[1-3] "+variables, " ", " SLURM_")))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(a.Tasks()); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", variables, got, want)
		}
	}
}

func TestUserDeviceLists(t *testing.T) {
	for _, c := range []struct {
		list, slurm string
		users       bool
	}{{"0,1", "SLURM_GPUS_ON_NODE=2", false}, {"1", "SLURM_GPUS_ON_NODE=2", true}, {"0,1", "SLURM_JOB_GPUS=2,3", false}, {"1", "", true}, {"NoDevFiles", "", false}} {
		t.Setenv("CUDA_VISIBLE_DEVICES", c.list)
		if got := UserDeviceLists([]string{"CUDA_VISIBLE_DEVICES=" + c.list, c.slurm}); (len(got) > 0) != c.users {
			t.Errorf("%v gave %q", c, got)
		}
	}
}
