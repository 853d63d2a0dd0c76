package e2e

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAKilledMPIJobLeavesNoFiles(t *testing.T) {
	forEachMPI(t, func(t *testing.T, m mpi, program string) {
		expectNoFilesAfterKill(t, onLoopback, m, program, launcherRole)
		expectNoFilesAfterKill(t, onLoopback, m, program, agentRole)
		t.Run("ssh", func(t *testing.T) {
			expectNoFilesAfterKill(t, overSSH(newCluster(t), "n[1-2]"), m, program, agentRole)
		})
	})
}

func expectNoFilesAfterKill(t *testing.T, b bed, m mpi, program, role string) {
	t.Helper()
	temporary := openDir(t)
	j := b.withVariables("TMPDIR="+temporary).newJob(t).launch("-q", "-nl", "4", program, "idle")
	j.start().untilFiles("up.*", 4)

	// The files that the ranks have mapped, as this process can reach them.
	var segments []string
	for _, p := range j.processes() {
		maps, _ := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/maps")
		segments = append(segments, regexp.MustCompile(`(?m)/dev/shm/\S+$`).FindAllString(string(maps), -1)...)
	}
	left := func() string {
		return b.newJob(t).command(append([]string{"sh", "-c", `ls -A "$0"; for file; do [ ! -e "$file" ] || echo "$file"; done`, temporary}, segments...)...).succeed()
	}
	// MPICH 4 alone unlinks its files at once.
	if before := left(); m != mpich4 && !strings.Contains(before, "/dev/shm/") || m.openMPI && !strings.HasPrefix(before, "golaunch") {
		t.Fatalf("the running job has only these files: %q", before)
	}
	j.signal(role, syscall.SIGKILL).wait()
	j.untilGone()
	if after := left(); after != "" {
		t.Errorf("after KILL of the %s, these are left: %s", role, after)
	}
}

// MPICH 4 unlinks a file only once all ranks have it. Here the second is a script
// that goes along for one barrier, as a rank does that hangs in MPI_Init.
func TestAnMPICHJobThatIsKilledAsItStartsLeavesNoFiles(t *testing.T) {
	program := mpich4.build(t)
	stuck := func() (j *job, file string) {
		j = onLoopback.newJob(t).launch("-q", "-nl", "2", "sh", "-c", `[ $GOLAUNCH_LOCALE_ID = 0 ] && exec `+program+`
			ask() { echo "$*" >&3; read answer <&3; }; ask cmd=init pmi_version=1 pmi_subversion=1; ask cmd=barrier_in; exec sleep 600`).start()
		j.until("rank 0 has made its file", func() bool {
			for _, p := range j.processes() {
				maps, _ := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/maps")
				file = cmp.Or(file, regexp.MustCompile(`(?m)/dev/shm/mpich\S+$`).FindString(string(maps)))
			}
			return file != ""
		})
		t.Cleanup(func() { _ = os.Remove(file) })
		return j, file
	}
	_, bystandersFile := stuck()
	for _, role := range []string{launcherRole, agentRole} {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			j, file := stuck()
			j.signal(role, signal).wait()
			j.untilGone()
			if _, err := os.Stat(file); err == nil {
				t.Errorf("%s is left after the %s was %v", file, role, signal)
			}
		}
	}
	if _, err := os.Stat(bystandersFile); err != nil {
		t.Errorf("a running job has lost its file: %v", err)
	}
}
