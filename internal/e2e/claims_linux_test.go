package e2e

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/topology"
)

// withOwnClaims is this machine, with no sight of the jobs of other tests.
func withOwnClaims(t *testing.T) (b bed, dir string) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "2 CPUs, for jobs side by side")
	}
	dir = openDir(t)
	return bed{name: here.name, env: []string{"GOLAUNCH_CLAIMS_DIR=" + dir}}, dir
}

// sideBySide starts jobs at once. Each prints a text, and runs on until stop.
func sideBySide(t *testing.T, b bed, count int, text string, flags ...string) (jobs []*job, stop func()) {
	for range count {
		j := b.newJob(t).launch(append(slices.Clip(flags), "sh", "-c", "echo "+text+"; exec cat")...)
		lifeline := must(j.cmd.StdinPipe())(t)
		t.Cleanup(func() { _ = lifeline.Close() })
		previous := stop
		jobs, stop = append(jobs, j), func() {
			if _ = lifeline.Close(); previous != nil {
				previous()
			}
			j.wait()
		}
	}
	for _, j := range jobs {
		j.start()
	}
	for _, j := range jobs {
		j.until("it has started", func() bool { return strings.Contains(j.stdout.String(), "\n") })
	}
	return jobs, stop
}

// expectApart checks that each place has just one job that gave no warning of
// sharing, and that the jobs are spread evenly over so many places.
func expectApart(t *testing.T, jobs []*job, places int) {
	t.Helper()
	all, silent := map[string]int{}, map[string]int{}
	for _, j := range jobs {
		if all[j.stdout.String()]++; !strings.Contains(j.stderr.String(), " shares ") {
			silent[j.stdout.String()]++
		}
	}
	for place, count := range all {
		if silent[place] != 1 || count > (len(jobs)+places-1)/places {
			t.Errorf("%d jobs ran at %q, %d of them with no warning", count, place, silent[place])
		}
	}
	if len(all) != min(places, len(jobs)) {
		t.Errorf("the jobs ran at %v; want %d places; stderr: %s", all, places, &jobs[0].stderr)
	}
}

const ownCPUs = `$(hostname) $(grep Cpus_allowed_list /proc/self/status)`

func TestRacingLaunchesNeverOverlapInSilence(t *testing.T) {
	b, dir := withOwnClaims(t)
	node, _, err := topology.Probe(t.Context(), topology.ProbeOptions{})
	check(t, err)
	jobs, stop := sideBySide(t, b, 50, ownCPUs, "-nl", "1x1c", "--core-kind", "all", "--gpus-per-locale", "0")
	stop()
	expectApart(t, jobs, len(node.Cores))
	if left := must(os.ReadDir(dir))(t); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}
}

func TestAClaimEndsWithKILL(t *testing.T) {
	b, _ := withOwnClaims(t)
	flags := []string{"--cores-per-locale", "1", "--smt", "split", "--gpus-per-locale", "0"}
	next := func(more ...string) string {
		return planOf(t, b.newJob(t).launch(slices.Concat(flags, more, []string{"--dry-run", "--format", "json"})...).succeed()).Locales[0].CPUs
	}
	first := next()
	// The locale outlives its launcher for as long as it can.
	jobs, _ := sideBySide(t, b, 1, "$GOLAUNCH_CPUS; trap '' TERM; sleep 600", flags...)
	if held := strings.TrimSpace(jobs[0].stdout.String()); held != first || next() == first || next("--topology", "core:2") != "0" {
		t.Errorf("with CPU %s held, a dry run takes %s, and one on a topology %s", held, next(), next("--topology", "core:2"))
	}
	if out := b.newJob(t).launch(append(flags, "--dry-run")...).succeed(); !strings.Contains(out, "x another job's") {
		t.Errorf("the map does not show the claim:\n%s", out)
	}
	jobs[0].signal(launcherRole, syscall.SIGKILL)
	must(jobs[0].cmd.Process.Wait())(t)
	if got := next(); got != first {
		t.Errorf("after KILL, the next job takes CPU %s, not %s", got, first)
	}
	jobs[0].untilGone()
}

func TestJobsSideBySideGetTheirOwnGPUs(t *testing.T) {
	b, _ := withOwnClaims(t)
	cpus := must(topology.AllowedCPUs())(t).List()
	node := b.newJob(t).file("node.json", fmt.Sprintf(`{"format": 1, "cores": [{"cpus": "%d"}, {"cpus": "%d"}],
		"gpus": [{"pci": "10:00.0", "vendor": "amd"}, {"pci": "20:00.0", "vendor": "amd"}]}`, cpus[0], cpus[1]))
	jobs, stop := sideBySide(t, b, 4, "$GOLAUNCH_CPUS $ROCR_VISIBLE_DEVICES", "--topology", node, "--cores-per-locale", "1", "--gpus-per-locale", "1")
	stop()
	expectApart(t, jobs, 2)
}

func TestAJobInsideALocaleMayUseItsCores(t *testing.T) {
	b, _ := withOwnClaims(t)
	b.newJob(t).launch("-q", "-nl", "1x1c", "golaunch", "-nl", "1x1c", "--gpus-per-locale", "0", "true").expect(0)
}

func TestLaunchesSideBySideInASlurmJob(t *testing.T) {
	head := newCluster(t)
	in := inAllocation(t, head, "-N4", "--exclusive")
	for _, c := range []struct {
		bed          bed
		flags        string
		jobs, places int
	}{
		{in, "-nl 1", 5, 4},
		{in, "-nl 1x1c", 9, 8},
		{overSSH(head, "n1"), "--cores-per-locale 1", 3, 2},
	} {
		jobs, stop := sideBySide(t, c.bed, c.jobs, ownCPUs, strings.Fields(c.flags)...)
		stop()
		expectApart(t, jobs, c.places)
	}
}
