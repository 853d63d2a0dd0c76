package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golaunch/golaunch/topology"
)

// waiter is a job under --wait that runs until its stdin is closed.
type waiter struct {
	*job
	finish func()
}

func startWaiter(t *testing.T, b bed, flags ...string) waiter {
	j := b.newJob(t).launch(slices.Concat([]string{"--wait", "--node-timeout", "2"}, flags, []string{"sh", "-c", "echo " + ownCPUs + "; exec cat"})...)
	lifeline := must(j.cmd.StdinPipe())(t)
	t.Cleanup(func() { _ = lifeline.Close() })
	return waiter{j.start(), func() {
		t.Helper()
		if _ = lifeline.Close(); j.wait() != 0 {
			t.Errorf("it failed: %s", &j.stderr)
		}
		if said := j.stderr.String(); strings.Count(said, "waiting") > 1 || strings.Contains(said, " shares ") {
			t.Errorf("it said: %s", said)
		}
	}}
}

func (w waiter) untilRunning() waiter {
	w.t.Helper()
	w.untilShown("\n")
	return w
}

func (w waiter) untilWaiting() waiter {
	w.t.Helper()
	w.until("it says that it waits", func() bool { return strings.Contains(w.stderr.String(), "waiting for room") })
	return w.isWaiting()
}

func (w waiter) isWaiting() waiter {
	w.t.Helper()
	if w.stdout.String() != "" {
		w.t.Fatalf("it runs out of turn; stderr: %s", &w.stderr)
	}
	return w
}

// expectAQueue fills the bed's nodes, which have so many cores each, and has jobs wait for them.
func expectAQueue(t *testing.T, b bed, cores int) {
	part := func(cores int) []string {
		return []string{"--cores-per-locale", fmt.Sprint(cores), "--core-kind", "all", "--gpus-per-locale", "0"}
	}
	holder := startWaiter(t, b, part(cores-1)...).untilRunning()
	large := startWaiter(t, b, part(cores)...).untilWaiting()
	interrupted := startWaiter(t, b, part(1)...).untilWaiting()
	killed := startWaiter(t, b, part(cores)...).untilWaiting()
	small := startWaiter(t, b, part(1)...).untilWaiting() // though a core is free

	b.newJob(t).launch(slices.Concat([]string{"--wait"}, part(cores+1), []string{"true"})...).expect(2, "cannot give")
	dryRun := b.newJob(t).launch(append(part(1), "--wait", "--dry-run")...)
	if dryRun.succeed(); !strings.Contains(dryRun.stderr.String(), "would wait") {
		t.Errorf("the dry run said: %s", &dryRun.stderr)
	}
	if code := interrupted.signal(launcherRole, syscall.SIGINT).wait(); code != 130 {
		t.Errorf("exit code %d after INT; stderr: %s", code, &interrupted.stderr)
	}
	interrupted.untilGone()
	killed.signal(launcherRole, syscall.SIGKILL).wait()
	time.Sleep(3 * time.Second) // past the node timeout, and any message about a slow start

	large.isWaiting()
	holder.finish()
	large.untilRunning()
	small.isWaiting()
	large.finish()
	small.untilRunning().finish()
}

func TestWait(t *testing.T) {
	t.Parallel()
	b, dir := withOwnClaims(t)
	node, _, err := topology.Probe(t.Context(), topology.ProbeOptions{})
	check(t, err)
	expectAQueue(t, b, len(node.Cores))
	if left := must(os.ReadDir(dir))(t); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}
	b.newJob(t).launch("--wait", "true").expect(0, "--wait has no effect")
	b.withVariables("GOLAUNCH_FLAGS=--wait").newJob(t).launch("true").expect(0)

	all := []string{"--cores-per-locale", fmt.Sprint(len(node.Cores)), "--core-kind", "all"}
	holder := startWaiter(t, b, all...).untilRunning()
	b.newJob(t).launch(slices.Concat([]string{"--wait"}, all, []string{"./absent"})...).expect(127, "absent")
	holder.finish()
}

// expectTurns starts many jobs at once. Each fails if another has one of its places.
func expectTurns(t *testing.T, beds []bed, count int, flags ...string) {
	places := openDir(t)
	script := `p=$0/$(hostname)-$GOLAUNCH_CPUS; mkdir $p && sleep 0.2 && rmdir $p`
	var jobs []*job
	for i := range count {
		jobs = append(jobs, beds[i%len(beds)].newJob(t).launch(slices.Concat([]string{"--wait"}, flags, []string{"sh", "-c", script, places})...).start())
	}
	for _, j := range jobs {
		if j.succeed(); strings.Contains(j.stderr.String(), " shares ") {
			t.Error(&j.stderr)
		}
	}
}

func TestManyWaitersTakeTurns(t *testing.T) {
	b, _ := withOwnClaims(t)
	expectTurns(t, []bed{b}, 20, "-nl", "1x1core", "--gpus-per-locale", "0")
}

func TestRemoteWait(t *testing.T) {
	head := newCluster(t)
	t.Run("ssh", func(t *testing.T) {
		expectAQueue(t, overSSH(head, "n[1-2]"), 2)
		crossed := []bed{overSSH(head, "n1,n2"), overSSH(head, "n2,n1"), overSSH(head, "n2,n3"), overSSH(head, "n3,n1")}
		expectTurns(t, crossed, 8, "--cores-per-locale", "2")
	})
	t.Run("slurm", func(t *testing.T) {
		in := inAllocation(t, head, "-N2", "--exclusive")
		expectAQueue(t, in, 2)
		expectTurns(t, []bed{in}, 10, "-nl", "1x1core")
		// A launch takes the node that falls free, whether it wants all of it or a part.
		for _, shape := range []string{"1", "1x2core"} {
			first := startWaiter(t, in, "-nl", shape).untilRunning()
			second := startWaiter(t, in, "-nl", shape).untilRunning()
			third := startWaiter(t, in, "-nl", shape).untilWaiting()
			second.finish()
			third.untilRunning().finish()
			first.finish()
		}
	})
}
