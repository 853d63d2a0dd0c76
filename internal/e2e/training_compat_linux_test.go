//go:build compat

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// testTraining runs even its local jobs in the cluster, whose network leads
// nowhere: JAX may otherwise ask a cloud's metadata service who it is.
func testTraining(t *testing.T) {
	path := "PATH=" + installed(t, "ml") + "/bin:" + bin + ":" + os.Getenv("PATH")
	head := newCluster(t).withVariables(path, "TPU_SKIP_MDS_QUERY=1", "HF_HUB_OFFLINE=1")
	for script, flag := range map[string]string{"with_lightning.py": "--torch", "with_accelerate.py": "--torch", "with_jax.py": "--jax"} {
		for name, c := range map[string]struct {
			locales int
			command string
		}{
			"local":        {2, "golaunch -nl 2"},
			"ssh":          {2, "golaunch --hosts 10.77.0.3,10.77.0.1"},
			"a new job":    {2, "golaunch --launcher slurm -nl 2x1"},
			"a job script": {4, "sbatch --wait -Q -o out -N2 --ntasks-per-node=1 -c2 ./script -nl 2x2"},
		} {
			t.Run(script+"/"+name, func(t *testing.T) {
				j := head.newJob(t)
				j.file("script", "#!/bin/sh\nexec golaunch \"$@\"\n")
				j.patience *= 4
				got := j.command("sh", "-c", c.command+` "$@"; code=$?; cat out 2>/dev/null; exit $code`, "sh", flag, filepath.Join(root, "testdata/training", script)).succeed()
				expectTrained(t, got, c.locales)
			})
		}
	}
}

func expectTrained(t *testing.T, output string, locales int) {
	t.Helper()
	weights := strings.Join([]string{"1", "2", "3", "4"}[:locales], ", ")
	var want []string
	for rank := range locales {
		want = append(want, fmt.Sprintf("rank %d: [%s] on cpu", rank, weights))
	}
	got := regexp.MustCompile(`(?m)rank \d+: .*$`).FindAllString(output, -1)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("want %q in:\n%s", want, output)
	}
}
