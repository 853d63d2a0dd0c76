package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/testenv"
)

func TestKeepGoingEndsWithTheFirstFailure(t *testing.T) {
	t.Parallel()
	for code, then := range map[int][]string{3: {`echo cmd=abort exitcode=0 >&3; sleep 600`}, 7: {`sleep 600`, "--time-limit", "3s"}} {
		j := here.newJob(t)
		j.shell(fmt.Sprintf(`[ $ID = 1 ] && exit %d; until [ -e $D/go ]; do sleep 0.02; done; %s`, code, then[0]), append(then[1:], "--keep-going")...).start()
		j.untilReported("locale 1")
		if j.file("go", ""); j.wait() != code {
			t.Errorf("exit code %d, want %d: %s", j.cmd.ProcessState.ExitCode(), code, &j.stderr)
		}
	}
}

func (j *job) untilReported(phrase string) {
	j.t.Helper()
	j.until(fmt.Sprintf("stderr says %q", phrase), func() bool { return strings.Contains(j.stderr.String(), phrase) })
}

// The launcher is held in reading its hostfile, long before it has a job to end.
func TestAnEarlyQUITDumpsNoStacks(t *testing.T) {
	j := here.newJob(t)
	check(t, unix.Mkfifo(j.dir+"/hosts", 0o600))
	j.command("sh", "-c", "ulimit -c 0; exec golaunch --hostfile $D/hosts true").start()
	hosts := must(os.OpenFile(j.dir+"/hosts", os.O_WRONLY, 0))(t)
	defer hosts.Close()
	j.signal(launcherRole, syscall.SIGQUIT).expect(131)
}

func TestQUITEndsAJobInOrder(t *testing.T) {
	here.newJob(t).shell(idle).running().signal(launcherRole, syscall.SIGQUIT).expect(131, "SIGQUIT")
	here.newJob(t).shell(idle).running().untilCaught(agentRole, syscall.SIGQUIT).signal(agentRole, syscall.SIGQUIT).expect(125, "agent", "SIGQUIT")
}

// untilCaught waits for a process to have a handler for a signal.
func (j *job) untilCaught(role string, signal syscall.Signal) *job {
	path := fmt.Sprintf("/proc/%d/status", j.pidOf(role))
	j.until("the signal is caught", func() bool {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(path))(j.t)), "SigCgt:")
		return must(strconv.ParseUint(strings.Fields(rest)[0], 16, 64))(j.t)&(1<<(signal-1)) != 0
	})
	return j
}

// With so long a grace, a daemon that missed TERM would hang the test.
func TestADaemonBornAsTheJobEndsGetsTERM(t *testing.T) {
	t.Parallel()
	here.newJob(t).shell(`exec 2>&-; trap 'trap - TERM; setsid sleep 600 & exit' TERM; all; [ $ID = 0 ] && exit 3; while :; do sleep 0.1; done`, "--grace", "10m").expect(3, "locale 0")
	for range 10 {
		here.newJob(t).shell(`exec 2>&-; all; [ $ID = 0 ] && exit 3; for i in $(seq 30); do setsid sleep 600 & done; wait`, "--grace", "10m").expect(3, "locale 0")
	}
}

func TestAChildOfAnotherUserIsNamedAtOnce(t *testing.T) {
	testenv.Need(t, "setpriv")
	j := here.newJob(t)
	var mount unix.Statfs_t
	if check(t, unix.Statfs(j.dir, &mount)); os.Getuid() != 0 || mount.Flags&unix.ST_NOSUID != 0 {
		testenv.Missing(t, "root, and a temporary folder that honours setuid")
	}
	// It makes its caller one user of no account into another.
	const user, other = 39998, 39999
	become := j.file("become", string(must(os.ReadFile(must(exec.LookPath("setpriv"))(t)))(t)))
	check(t, os.Chown(become, other, user))
	check(t, os.Chmod(become, 0o750|os.ModeSetuid))
	script := fmt.Sprintf(`$D/become --reuid=%d sleep 600 >&- 2>&- & until [ $(cat /proc/$!/comm) = sleep ]; do :; done`, other)
	j.command("setpriv", "--reuid", strconv.Itoa(user), "--regid", strconv.Itoa(user), "--clear-groups", "golaunch", "--grace", "100ms", "sh", "-c", script)
	if code, stderr := j.wait(), j.stderr.String(); code != 125 || !strings.Contains(stderr, "(sleep) runs as another user") {
		t.Errorf("exit code %d: %s", code, stderr)
	}
}
