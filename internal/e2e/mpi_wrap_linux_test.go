package e2e

import (
	"runtime"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

func TestWrap(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "2 CPUs")
	}
	// expectWrapped runs two ranks, first unbound and then bound by the outer launcher.
	expectWrapped := func(t *testing.T, b bed, outer, unbind, bind string) {
		wrapped := func(binding string) *job {
			return b.newJob(t).command(strings.Fields(outer + " " + binding + " golaunch --wrap worker brief-report")...)
		}
		j := wrapped(unbind)
		got := reports(t, j.succeed())
		if len(got) != 2 || strings.Contains(j.stderr.String(), "narrowed") || got[0].CPUs == got[1].CPUs {
			t.Fatalf("placed at %s: %s", places(got), &j.stderr)
		}
		for id, r := range got {
			if r.ID != id || r.CPUs != r.Env["GOLAUNCH_CPUS"] || r.Env["GOLAUNCH_NUM_LOCAL"] != "2" || r.Env["GOLAUNCH_OVERSUBSCRIBED"] != "0" {
				t.Errorf("rank %d has CPUs %s and %v", id, r.CPUs, r.Env)
			}
		}
		j = wrapped(bind)
		if j.succeed(); !strings.Contains(j.stderr.String(), "narrowed") || !strings.Contains(j.stderr.String(), unbind) {
			t.Errorf("under %s, stderr is: %s", bind, &j.stderr)
		}
	}
	t.Run("Hydra", func(t *testing.T) {
		testenv.Need(t, "mpiexec.hydra")
		expectWrapped(t, here, "mpiexec.hydra -n 2", "-bind-to none", "-bind-to core")
	})
	t.Run("Open MPI", func(t *testing.T) {
		testenv.Need(t, "mpirun.openmpi")
		expectWrapped(t, here, "mpirun.openmpi --allow-run-as-root -n 2", "--bind-to none", "--bind-to core")
	})
	t.Run("srun", func(t *testing.T) {
		head := newCluster(t)
		expectWrapped(t, head, "srun -N1 -n2", "--cpu-bind=none", "--cpu-bind=cores")
		head.untilNodesAreFree(t)
		got := reports(t, head.newJob(t).command("salloc", "-N2", "--exclusive", "srun", "-n3", "--whole", "--cpu-bind=none", "golaunch", "--wrap", "worker", "brief-report").succeed())
		if want := "n1:0 n1:1 n2:0"; places(got) != want {
			t.Errorf("placed at %s, want %s", places(got), want)
		}
	})
}
