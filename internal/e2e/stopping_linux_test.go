package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const waitsForGo = `ready; until [ -e $D/go ]; do sleep 0.05; done; echo resumed`

func (j *job) expectResumed() {
	j.t.Helper()
	j.file("go", "")
	j.expect(0).expectLines("resumed", "resumed", "resumed", "resumed")
}

func isStopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Contains(string(stat), ") T ")
}

// stopLauncher returns once the launcher has stopped, with the way to resume it.
func (j *job) stopLauncher(signal syscall.Signal) (resume func()) {
	launcher := j.pidOf(launcherRole)
	check(j.t, syscall.Kill(launcher, signal))
	j.until("the launcher has stopped", func() bool { return isStopped(launcher) })
	if len(j.bed.enter) > 0 { // nsenter stops along with its child
		j.until("nsenter has stopped", func() bool { return isStopped(j.cmd.Process.Pid) })
	}
	return func() {
		check(j.t, syscall.Kill(launcher, syscall.SIGCONT))
		_ = j.cmd.Process.Signal(syscall.SIGCONT)
	}
}

func (j *job) untilNoLocaleIsLeft(hosts int) {
	j.t.Helper()
	j.until("the locales have ended", func() bool {
		locales := slices.DeleteFunc(j.processes(), func(p process) bool { return !slices.Contains(p.args, "600") || p.args[0] != "sleep" })
		return len(locales) <= 4-2*hosts
	})
}

func TestCONTSoonAfterTSTP(t *testing.T) {
	t.Parallel()
	for name, attributes := range map[string]*syscall.SysProcAttr{"under job control": {Setpgid: true}, "in a session of its own": {Setsid: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := here.newJob(t).shell(waitsForGo)
			j.cmd.SysProcAttr = attributes
			launcher := j.running().pidOf(launcherRole)
			// The likely moments are at once, and as the launcher stops itself.
			for try := range 60 {
				micros := time.Duration(try*5 + rand.N(5))
				if try%4 == 0 {
					micros = 50000 + micros*5
				}
				check(t, syscall.Kill(launcher, syscall.SIGTSTP))
				for start := time.Now(); time.Since(start) < micros*time.Microsecond; {
					continue // sleeping is too coarse
				}
				check(t, syscall.Kill(launcher, syscall.SIGCONT))
				if time.Sleep(120 * time.Millisecond); isStopped(launcher) {
					t.Fatalf("it stays stopped with CONT %d µs after TSTP", micros)
				}
			}
			j.stopLauncher(syscall.SIGTSTP)()
			j.expectResumed()
		})
	}
}

func TestAStoppedRemoteJob(t *testing.T) {
	t.Parallel()
	remoteBeds(t, func(t *testing.T, b bed) {
		t.Run("outlasts the node timeout", func(t *testing.T) {
			j := b.newJob(t).shell(waitsForGo, "--node-timeout", "2s").running()
			resume := j.stopLauncher(syscall.SIGTSTP)
			time.Sleep(5 * time.Second)
			resume()
			j.expectResumed()
		})
		t.Run("says that its agents timed out after STOP", func(t *testing.T) {
			j := b.newJob(t).shell(`ready; exec sleep 600`, "--node-timeout", "2s").running()
			resume := j.stopLauncher(syscall.SIGSTOP)
			j.untilNoLocaleIsLeft(2)
			resume()
			if code := j.wait(); code != 125 || !strings.Contains(strings.SplitN(j.stderr.String(), "\n", 2)[0], "heard nothing from the launcher for 2s") {
				t.Errorf("exit code %d: %s", code, &j.stderr)
			}
		})
		t.Run("ends where the launcher is lost", func(t *testing.T) {
			j := b.newJob(t).shell(`ready; exec sleep 600`, "--node-timeout", "2s").running()
			resume := j.stopLauncher(syscall.SIGTSTP)
			setLink(t, b, "down")
			j.untilNoLocaleIsLeft(1)
			resume()
			j.expect(125, "host n2")
		})
	})
}

func setLink(t *testing.T, b bed, state string) {
	b.newJob(t).command("ip", "link", "set", "to-n2", state).succeed()
}

func TestALinkIsDownForSixSeconds(t *testing.T) {
	t.Parallel()
	remoteBeds(t, func(t *testing.T, b bed) {
		j := b.newJob(t).shell(waitsForGo).running()
		time.Sleep(2900 * time.Millisecond) // past the first pings
		setLink(t, b, "down")
		time.Sleep(6 * time.Second)
		setLink(t, b, "up")
		time.Sleep(9 * time.Second) // until either end would have given up
		j.expectResumed()
	})
}

func TestASuspendedSlurmJobResumes(t *testing.T) {
	t.Parallel()
	head := newCluster(t)
	j := head.newJob(t).shell(`echo $SLURM_JOB_ID > $D/job; `+waitsForGo, "--launcher", "slurm", "--locales-per-node", "2", "--node-timeout", "2s").running()
	id := strings.TrimSpace(string(must(os.ReadFile(j.dir + "/job"))(t)))
	head.newJob(t).command("scontrol", "suspend", id).succeed()
	j.until("the agents are stopped", func() bool { return isStopped(j.pidOf(agentRole)) })
	time.Sleep(5 * time.Second)
	head.newJob(t).command("scontrol", "resume", id).succeed()
	j.expectResumed()
}

// A scheduler suspends a job by stopping every one of its processes.
func TestTimeSpentFrozenIsNoHang(t *testing.T) {
	var jobs []*job
	for range 10 { // what wakes first varies
		j := here.newJob(t).shell(`ready; until [ -e $D/go ]; do echo >&2; sleep 0.5; done; echo resumed`, "--hang-timeout", "3")
		jobs = append(jobs, j.running())
	}
	signalAll := func(signal syscall.Signal) {
		for _, j := range jobs {
			for _, p := range j.processes() {
				_ = syscall.Kill(p.pid, signal)
			}
		}
	}
	signalAll(syscall.SIGSTOP)
	time.Sleep(5 * time.Second)
	signalAll(syscall.SIGCONT)
	for _, j := range jobs {
		j.file("go", "")
	}
	for _, j := range jobs {
		j.succeed()
		j.expectLines("resumed", "resumed", "resumed", "resumed")
	}
}

func TestAHangIsStillFoundAfterAFreeze(t *testing.T) {
	j := here.newJob(t).shell(idle, "--hang-timeout", "2").running()
	resume := j.stopLauncher(syscall.SIGSTOP)
	time.Sleep(3 * time.Second)
	resume()
	j.expect(124, "hang timeout")
}
