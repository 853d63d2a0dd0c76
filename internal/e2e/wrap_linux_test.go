package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

// The shell stands for torchrun, which sets the variable only for its ranks.
func TestWrapReplacesOnlyTorchrunsOwnThreadCount(t *testing.T) {
	const rank = "LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 OMP_NUM_THREADS=1 golaunch --wrap --smt split --core-kind all printenv OMP_NUM_THREADS; exit"
	here.newJob(t).command("sh", "-c", rank).expect(0).expectLines(fmt.Sprint(runtime.NumCPU()))
	here.newJob(t).command("env", "OMP_NUM_THREADS=1", "sh", "-c", rank).expect(0).expectLines("1")
}

func TestMpirunMayNotRepeatALaunch(t *testing.T) {
	for _, outer := range []string{"mpiexec.hydra -n 2", "mpirun.openmpi --allow-run-as-root --oversubscribe -n 2"} {
		testenv.Need(t, strings.Fields(outer)[0])
		j := here.newJob(t).command(strings.Fields(outer + " golaunch echo started")...)
		if code := j.wait(); code != 2 || strings.Contains(j.stdout.String(), "started") || !strings.Contains(j.stderr.String(), "drop mpirun, or add --wrap") {
			t.Errorf("%s: exit code %d, stdout %q: %s", outer, code, &j.stdout, &j.stderr)
		}
	}
}
