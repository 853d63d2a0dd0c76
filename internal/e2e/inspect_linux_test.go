package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

// inEveryBed runs a test here, over ssh and under Slurm.
func inEveryBed(t *testing.T, test func(*testing.T, bed)) {
	t.Run("local", func(t *testing.T) { test(t, onLoopback) })
	remoteBeds(t, test)
}

// beside prepares another golaunch command on the machine of a job's launcher.
func (j *job) beside(args ...string) *job {
	return j.bed.newJob(j.t).command(append([]string{bin + "/golaunch"}, args...)...)
}

// listedPID waits until --ps shows the job as planned, and returns its PID.
func (j *job) listedPID() (pid string) {
	j.t.Helper()
	line := regexp.MustCompile(`(?m)^(\d+) +\S+ +\d+ +\d+ +` + j.golaunch)
	j.until("--ps lists the job", func() bool {
		match := line.FindStringSubmatch(j.beside("--ps").succeed())
		if match != nil {
			pid = match[1]
		}
		return match != nil
	})
	return pid
}

type inspected struct {
	ID, PID     int
	Host, State string
	CPUPercent  int    `json:"cpu_percent"`
	RSS         int64  `json:"rss_bytes"`
	WaitingIn   string `json:"waiting_in"`
}

func (j *job) inspect(pid string) []inspected {
	j.t.Helper()
	var report struct{ Locales []inspected }
	check(j.t, json.Unmarshal([]byte(j.beside("--inspect", pid, "--format", "json").succeed()), &report))
	return report.Locales
}

func expectMatch(t testing.TB, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%s is not in:\n%s", pattern, text)
	}
}

func TestAHangNamesTheRankAndItsFunction(t *testing.T) {
	testenv.Need(t, "eu-stack")
	program := compile(t, "mpicc.mpich", "stuck_rank")
	inEveryBed(t, func(t *testing.T, b bed) {
		// The ranks' start is slow on a small machine, so locale 0 talks until it is over.
		j := b.newJob(t).launch("-q", "-nl", "16", "--hang-timeout", "1s", "--stacks", "sh", "-c",
			`[ $GOLAUNCH_LOCALE_ID = 0 ] && { until [ -e $D/go ]; do echo starting; sleep 0.1; done & }; exec `+program)
		j.start().until("all ranks have started", func() bool { return strings.Count(j.stdout.String(), "starts") == 16 })
		j.file("go", "")
		if code := j.wait(); code != 124 || len(j.processes()) > 0 {
			t.Errorf("the exit code is %d, and %v are left", code, j.processes())
		}
		expectMatch(t, j.stderr.String(), `^.*no locale has written anything for 1s.*
locales 0-15: main > time_step
  locale 5: exchange_halo > MPI_Recv
  locales 0-4,6-15: MPI_Barrier

LOCALES .*\n`)
	})
}

func TestAnInspectionSaysWhatEachLocaleWaitsIn(t *testing.T) {
	inEveryBed(t, func(t *testing.T, b bed) {
		j := b.newJob(t)
		check(t, syscall.Mkfifo(j.dir+"/fifo", 0o666))
		j.shell(`ready; case $ID in
			0) cat ${D}fifo; true;;
			1) echo cmd=init pmi_version=1 pmi_subversion=1 >&3; read answer <&3; echo cmd=barrier_in >&3; read answer <&3;;
			2) sha256sum /dev/zero; true;;
			3) echo hello; sleep 600;; esac`).running()
		pid := j.listedPID()
		j.until("each locale has settled", func() bool {
			got := j.inspect(pid)
			return got[0].WaitingIn == "open("+j.dir+"/fifo)" && strings.Contains(got[1].WaitingIn, "PMI") &&
				got[2].State == "running" && got[2].CPUPercent > 0 && got[3].WaitingIn == "nanosleep" &&
				!slices.ContainsFunc(got, func(l inspected) bool { return l.PID == 0 || l.RSS == 0 || l.Host == "" })
		})
		expectMatch(t, j.beside("--inspect", pid).succeed(), `(?m)^3 +\S+ +\d+ +sleep +sleeping +0% +\S+M +\S+s ago +nanosleep$`)
		j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
		if listed := j.beside("--ps").succeed(); strings.Contains(listed, j.dir) {
			t.Errorf("the ended job is still listed:\n%s", listed)
		}
	})
}

func TestAHundredInspectionsChangeNothing(t *testing.T) {
	testenv.Need(t, "eu-stack")
	inEveryBed(t, func(t *testing.T, b bed) {
		j := b.newJob(t).shell(`ready; i=0; until [ -e $D/go ]; do echo $ID $i; i=$((i+1)); sleep 0.05; done; echo $ID end`).running()
		pid := j.listedPID()
		script := `for a in 0 1 2 3 4 5 6 7 8 9; do for b in 1 2 3 4 5 6 7 8 9; do golaunch --inspect $0 & done; golaunch --inspect $0 --stacks; wait; done`
		if got := b.newJob(t).command("sh", "-c", script, pid).succeed(); strings.Count(got, "LOCALES") != 100 || strings.Contains(got, "no answer") {
			t.Errorf("not all inspections were answered:\n%s", got)
		}
		j.file("go", "")
		next := map[string]int{}
		for line := range strings.Lines(j.expect(0).stdout.String()) {
			id, step, _ := strings.Cut(strings.TrimSpace(line), " ")
			if step == "end" {
				next["ended"]++
			} else if next[id]++; step != strconv.Itoa(next[id]-1) {
				t.Fatalf("line %q is out of place", line)
			}
		}
		if next["ended"] != 4 {
			t.Errorf("%d locales ended", next["ended"])
		}
	})
}

func TestANodeThatDoesNotAnswerIsListed(t *testing.T) {
	inEveryBed(t, func(t *testing.T, b bed) {
		j := b.newJob(t).shell(idle, "--node-timeout", "1m").running()
		pid, agent := j.listedPID(), j.pidOf(agentRole)
		check(t, syscall.Kill(agent, syscall.SIGSTOP))
		hosts := map[string]bool{}
		silent := slices.DeleteFunc(j.inspect(pid), func(l inspected) bool { hosts[l.Host] = true; return l.State != "no answer" })
		if len(silent) != 4/len(hosts) || silent[0].Host != silent[len(silent)-1].Host {
			t.Errorf("the silent locales are %+v", silent)
		}
		check(t, syscall.Kill(agent, syscall.SIGCONT))
		j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
	})
}

func TestStacksComeFromEitherToolOrSayWhyNot(t *testing.T) {
	testenv.Need(t, "eu-stack", "gdb")
	program := compile(t, "mpicc.mpich", "stuck_rank")
	const tree = "locales 0-5: main > time_step\n  locale 5: exchange_halo > MPI_Recv\n  locales 0-4: MPI_Barrier\n"
	for tool, want := range map[string]string{
		"eu-stack": tree, "gdb": tree, "true": "No stack of locales 0-5: no tool for stacks .* install eu-stack",
	} {
		j := onLoopback.newJob(t)
		j.launch("-q", "-nl", "6", j.withOnlyTool(tool), program).start()
		j.until("all ranks have started", func() bool { return strings.Count(j.stdout.String(), "starts") == 6 })
		expectMatch(t, j.beside("--inspect", j.listedPID(), "--stacks").succeed(), "^"+want)
		j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
	}
}

func TestAGoProgramShowsAGoroutine(t *testing.T) {
	testenv.Need(t, "eu-stack")
	// Locale 1 is held up in writing its lines, and the others wait for signals.
	j := here.newJob(t)
	j.shell(`[ $ID = 1 ] && ready && exec worker lines >$D/fifo; exec worker count-signals $D`)
	check(t, syscall.Mkfifo(j.dir+"/fifo", 0o666))
	fifo := must(os.OpenFile(j.dir+"/fifo", os.O_RDWR, 0))(t)
	defer fifo.Close()
	pid, want := j.running().listedPID(), regexp.MustCompile(`^locale 1: main.main > (?s:.*)\nlocales 0,2-3: \(every goroutine is waiting\)\n`)
	j.until("the stacks match "+want.String(), func() bool { return want.MatchString(j.beside("--inspect", pid, "--stacks").succeed()) })
	j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
}

// asNobody is the start of a command that runs as another user.
func asNobody(t testing.TB) []string {
	if testenv.Need(t, "setpriv"); os.Getuid() != 0 {
		testenv.Missing(t, "root, to change the user")
	}
	return []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
}

func TestARefusedPtraceIsSaidPlainly(t *testing.T) {
	testenv.Need(t, "eu-stack")
	// The kernel lets no user trace a program that the user may not read.
	program := compile(t, "gcc", "burn")
	check(t, os.Chmod(program, 0o711))
	j := here.newJob(t).command(append(asNobody(t), "golaunch", "--time-limit", "0.3", "--stacks", program, "1", "600", "0")...)
	j.wait()
	expectMatch(t, j.stderr.String(), `No stack of locale 0: the kernel does not let eu-stack attach \(ptrace\)`)
}

func TestOnlyTheOwnerMayInspect(t *testing.T) {
	nobody := asNobody(t)
	j := here.newJob(t).shell(idle).running()
	pid := j.listedPID()
	here.newJob(t).command(append(nobody, "golaunch", "--inspect", pid)...).expect(2, "not a launcher of yours")

	socket := regexp.MustCompile(`@golaunch/0/\S+/` + pid + `/\S+`)
	name := socket.Find(must(os.ReadFile("/proc/net/unix"))(t))
	ask := []string{bin + "/worker", "ask-socket", string(name)}
	if got := here.newJob(t).command(ask...).succeed(); !strings.Contains(got, `"locales":4`) {
		t.Errorf("the owner is told %q", got)
	}
	if got := here.newJob(t).command(append(nobody, ask...)...).succeed(); got != "" {
		t.Errorf("another user is told %q", got)
	}
	j.signal(launcherRole, syscall.SIGKILL).expect(137)
	if left := socket.Find(must(os.ReadFile("/proc/net/unix"))(t)); left != nil {
		t.Errorf("%s is left", left)
	}
}

func TestAStoppedLauncherIsListedAndNotWaitedFor(t *testing.T) {
	j := here.newJob(t).shell(idle).running()
	pid := j.listedPID()
	j.signal(launcherRole, syscall.SIGTSTP).until("--ps says that it is stopped", func() bool {
		return regexp.MustCompile(fmt.Sprintf(`(?m)^%s +\S+ +stopped`, pid)).MatchString(j.beside("--ps").succeed())
	})
	j.beside("--inspect", pid).expect(125, "it is stopped")
	j.signal(launcherRole, syscall.SIGCONT).signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
}
