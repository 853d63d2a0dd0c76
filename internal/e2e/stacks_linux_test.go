package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

// withOnlyTool returns the flag that leaves a job's locales one tool on their PATH.
func (j *job) withOnlyTool(tool string) string {
	testenv.Need(j.t, tool)
	check(j.t, os.Symlink(must(exec.LookPath(tool))(j.t), filepath.Join(j.dir, tool)))
	return "--env=PATH=" + j.dir
}

func TestStacksHaveABranchForEachCallSite(t *testing.T) {
	for _, build := range []struct{ flag, want string }{
		{"-g", `^locales 0-3: main\n  locale 2: wait_here \(from two_places.c:14\) > \w*pause\n  locales 0-1,3: wait_here \(from two_places.c:18\) > `},
		{"-g0", `^locales 0-3: main\n  locale 2: wait_here \(from app\+0x\w+\) > \w*pause\n  locales 0-1,3: wait_here \(from app\+0x\w+\) > `},
		{"-s", `^locale 2: \w*pause \(from app\+0x\w+\)\nlocales 0-1,3: \w*pause \(from app\+0x\w+\)\n`},
	} {
		for _, tool := range []string{"eu-stack", "gdb"} {
			t.Run(tool+build.flag, func(t *testing.T) {
				j := here.newJob(t)
				here.newJob(t).command("gcc", build.flag, "-o", j.dir+"/app", root+"/testdata/watch/two_places.c").succeed()
				j.launch("-q", "-nl", "4", j.withOnlyTool(tool), "./app").start()
				j.until("all locales wait", func() bool { return strings.Count(j.stdout.String(), "waits") == 4 })
				pid := j.listedPID()
				expectMatch(t, j.beside("--inspect", pid, "--stacks").succeed(), build.want)
				if build.flag == "-g" {
					expectCallSitesInJSON(t, j.beside("--inspect", pid, "--stacks", "--format", "json").succeed())
				}
				j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
			})
		}
	}
}

func expectCallSitesInJSON(t *testing.T, text string) {
	var report struct {
		Locales []struct {
			Stack      []string
			CalledFrom []struct{ Source string } `json:"stack_called_from"`
		}
	}
	check(t, json.Unmarshal([]byte(text), &report))
	odd := report.Locales[2]
	if len(odd.Stack) != 3 || len(odd.CalledFrom) != 3 || !slices.Equal(odd.Stack[:2], []string{"main", "wait_here"}) || odd.CalledFrom[1].Source != "two_places.c:14" {
		t.Errorf("the odd locale is %+v", odd)
	}
}

func TestAFailureToAttachHasACause(t *testing.T) {
	testenv.Need(t, "gdb", "strace")
	gdb, strace, sleep := must(exec.LookPath("gdb"))(t), must(exec.LookPath("strace"))(t), must(exec.LookPath("sleep"))(t)
	for want, script := range map[string]string{
		"gdb failed: .*ptrace: Function not implemented": "exec " + strace + " -o /dev/null -e inject=ptrace:error=ENOSYS " + gdb + ` "$@"`,
		"gdb ended without a stack or a reason":          "kill -KILL $$",
		"it ended before gdb had read its stack":         "for pid; do :; done; kill $pid; while kill -0 $pid; do :; done; exec " + gdb + ` "$@"`,
	} {
		j := here.newJob(t)
		j.file("gdb", "#!/bin/sh\n"+script+"\n")
		j.launch("-q", "-nl", "2", "--env", "PATH="+j.dir, "/bin/sh", "-c", `while :; do `+sleep+` 600; done`).start()
		pid := j.listedPID()
		j.until("the locales sleep", func() bool {
			return !slices.ContainsFunc(j.inspect(pid), func(l inspected) bool { return l.WaitingIn != "nanosleep" })
		})
		expectMatch(t, j.beside("--inspect", pid, "--stacks").succeed(), "No stack of locales 0-1: "+want)
		j.signal(launcherRole, syscall.SIGTERM).wait()
	}
}

func TestInspectionsAtTheSameTimeShareOneLook(t *testing.T) {
	const askers = 30
	j := here.newJob(t)
	j.file("eu-stack", "#!/bin/sh\necho >> $D/looks; until [ -e $D/go ]; do sleep 0.05; done; echo '#0 0x1 main'\n")
	pid := j.shell(idle).running().listedPID()
	asking := here.newJob(t).command("sh", "-c", `for i in $(seq $1); do golaunch --inspect $0 --stacks & done; wait`, pid, strconv.Itoa(askers)).start()
	// A connection that the launcher has taken shows its socket's name.
	socket := regexp.MustCompile(`@golaunch/\d+/\S+/` + pid + `/`)
	j.until("all have asked", func() bool { return len(socket.FindAll(must(os.ReadFile("/proc/net/unix"))(t), -1)) > askers })
	j.file("go", "")
	if got := asking.succeed(); strings.Count(got, "locales 0-3: main\n") != askers || strings.Contains(got, "no answer") {
		t.Errorf("not all inspections were answered:\n%s", got)
	}
	// One that has connected may still be too late for the first look.
	if taken := len(must(os.ReadFile(j.dir + "/looks"))(t)); taken > 2*4 {
		t.Errorf("%d stacks were taken of 4 locales", taken)
	}
	j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
}
