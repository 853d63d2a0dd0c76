package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

func TestALAMMPSSweepMatchesMpirun(t *testing.T) {
	testenv.Need(t, "lmp")
	melt := string(must(os.ReadFile(filepath.Join(root, "testdata/mpi/melt.lammps")))(t))
	input := here.newJob(t).file("sweep.lammps", strings.Replace(melt, "create 2.5", "create ${heat}", 1))
	// The rows of energies, and the grid of ranks.
	results := regexp.MustCompile(`(?m)^( +\d+( +-?\d+\.\d+)+ *|.* MPI processor grid)$`)
	var list, want []string
	for task, ranks := range []string{"1", "2", "4", "2", "1", "4", "1", "2"} {
		lammps := []string{"lmp", "-log", "none", "-nocite", "-in", input, "-var", "heat", fmt.Sprintf("1.%d", task)}
		mpirun := []string{openMPI4.command(t, "mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", ranks}
		rows := results.FindAllString(onLoopback.newJob(t).command(append(mpirun, lammps...)...).succeed(), -1)
		if len(rows) != 4 || slices.Contains(want, strings.Join(rows, "\n")) {
			t.Fatalf("mpirun gave %q", rows)
		}
		list, want = append(list, "-nl "+ranks+" "+strings.Join(lammps, " ")), append(want, strings.Join(rows, "\n"))
	}
	head := newCluster(t)
	for _, b := range []bed{overSSH(head, "n[1-4]"), inAllocation(t, head, "-N4", "--exclusive")} {
		t.Run(b.name, func(t *testing.T) {
			j := b.newJob(t).farm(listOf(list...), "-nl", "core", "--output-dir", "out").ends(0)
			for task := range want {
				if got := strings.Join(results.FindAllString(j.contentOf(fmt.Sprintf("out/task-%d.out", task)), -1), "\n"); got != want[task] {
					t.Errorf("task %d gave\n%s\nand under mpirun\n%s", task, got, want[task])
				}
			}
			hosts := map[string]bool{}
			for _, entry := range j.taskLog() {
				for _, host := range entry.Hosts {
					hosts[host] = true
				}
			}
			if len(hosts) != 4 {
				t.Errorf("the sweep used the hosts %v", hosts)
			}
		})
	}
}

func TestEachTaskIsAnMPIWorld(t *testing.T) {
	for _, library := range []mpi{openMPI5, mpich4} {
		t.Run(library.name, func(t *testing.T) {
			program := library.build(t)
			j := onLoopback.newJob(t).farm(listOf("-nl 2 "+program, "-nl 2 "+program+" abort 6", "-nl 3 "+program, program))
			j.ends(6).expectCodes("0 6 0 0").expectLines(
				"rank 0: sum 3, 2 on this node", "rank 1: sum 3, 2 on this node", "rank 0: sum 1, 1 on this node",
				"rank 0: sum 6, 3 on this node", "rank 1: sum 6, 3 on this node", "rank 2: sum 6, 3 on this node")
		})
	}
}
