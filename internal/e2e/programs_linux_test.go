package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

func TestTorchRunsPythonAsTorchrunDoes(t *testing.T) {
	testenv.Need(t, "python3")
	script := func(j *job, body string) *job {
		check(t, os.Chmod(j.file("train.py", "import os, signal, sys, time\nrank = os.environ['RANK']\n"+body), 0o644))
		return j
	}
	t.Run("a failure keeps the others' prints", func(t *testing.T) {
		j := script(here.newJob(t), `
print("step 1 on", rank)
open(os.environ["TORCHELASTIC_ERROR_FILE"], "x").close()
open("ready." + rank, "w").close()
while rank == "0" or not os.path.exists("ready.0"): time.sleep(0.02)
sys.exit(3)`)
		j.launch("-q", "--torch", "-nl", "2", "train.py").expect(3, "locale 1").expectLines("step 1 on 0", "step 1 on 1")
	})
	t.Run("a checkpoint outlasts the usual grace", func(t *testing.T) {
		t.Parallel()
		j := script(here.newJob(t), `
def save(*_):
    time.sleep(6)
    print("saved")
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
open("ready", "w").close()
time.sleep(3600)`)
		j.launch("--torch", "train.py").start().untilFiles("ready", 1)
		j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM").expectLines("saved")
	})
	t.Run("a restart is counted within one run", func(t *testing.T) {
		j := here.newJob(t).launch("-q", "--torch", "--max-restarts", "1", "sh", "-c",
			`echo $TORCHELASTIC_RUN_ID $TORCHELASTIC_RESTART_COUNT $TORCHELASTIC_ERROR_FILE; [ $GOLAUNCH_ATTEMPT = 1 ]`)
		got := strings.Fields(j.succeed())
		if len(got) != 6 || got[0] != got[3] || got[1] != "0" || got[4] != "1" {
			t.Fatal(got)
		}
		if _, err := os.Stat(filepath.Dir(got[5])); err == nil {
			t.Errorf("the folder of %s is left", got[5])
		}
	})
}

func TestSlurmsTaskVariablesDescribeTheLocales(t *testing.T) {
	job := inAllocation(t, newCluster(t), "-N3", "--ntasks-per-node=1", "-c2", "-m", "cyclic")
	for flags, want := range map[string]string{
		"-nl 3 --locales-per-node 2 --order block": "PROCID=2 LOCALID=0 NODEID=1 GTIDS=2 NTASKS=3 NPROCS=3 STEP_NUM_TASKS=3 TASKS_PER_NODE=2,1 STEP_TASKS_PER_NODE=2,1 " +
			"NTASKS_PER_NODE= NNODES=2 STEP_NUM_NODES=2 STEP_NODELIST=n[1-2] CPUS_PER_TASK=1 DISTRIBUTION=block",
		"-nl 3x2 --order cyclic": "PROCID=2 LOCALID=0 NODEID=2 GTIDS=2,5 NTASKS=6 TASKS_PER_NODE=2(x3) NTASKS_PER_NODE=2 STEP_NODELIST=n[1-3] DISTRIBUTION=cyclic",
	} {
		got := reports(t, job.newJob(t).launch(append(strings.Fields(flags), "worker", "report")...).succeed())[2].Env
		for entry := range strings.FieldsSeq(want) {
			if key, value, _ := strings.Cut("SLURM_"+entry, "="); got[key] != value {
				t.Errorf("with %s, locale 2 has %s=%s, not %s", flags, key, got[key], value)
			}
		}
	}
}
