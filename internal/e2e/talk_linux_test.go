package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

// buildOnce returns the path of a program, which it builds on first use.
func buildOnce(name, cgo string, args ...string) func(testing.TB) string {
	build := sync.OnceValue(func() error {
		cmd := exec.Command("go", append([]string{"build", "-o", filepath.Join(bin, name)}, args...)...)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED="+cgo)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, out)
		}
		return nil
	})
	return func(t testing.TB) string {
		check(t, build())
		return filepath.Join(bin, name)
	}
}

var (
	racedTalk  = buildOnce("talk-raced", "1", "-race", "./internal/e2e/talk")
	pureGoTalk = buildOnce("talk-pure", "0", "./internal/e2e/talk")
)

// talkBed is a job of the conformance suite, less its cases.
type talkBed struct {
	bed
	locales int
	env     []string
	program func(testing.TB) string
}

// ucxSettings keeps UCX to TCP on one interface. GOLAUNCH_TEST_UCX names a folder
// with another build of it.
func ucxSettings(t testing.TB, device string) []string {
	folder := os.Getenv("GOLAUNCH_TEST_UCX")
	if out, _ := exec.Command("/sbin/ldconfig", "-p").Output(); folder == "" && !strings.Contains(string(out), "libucp.so.0") {
		testenv.Missing(t, "UCX")
	}
	return []string{"UCX_TLS=tcp", "UCX_NET_DEVICES=" + device, "LD_LIBRARY_PATH=" + folder}
}

func (b talkBed) with(env ...string) talkBed {
	b.env = slices.Concat(b.env, env)
	return b
}

func (b talkBed) job(t testing.TB, flags []string, cases ...string) *job {
	argv := slices.Concat([]string{"-q", "-nl", strconv.Itoa(b.locales)}, flags,
		[]string{"env", "GORACE=atexit_sleep_ms=0"}, b.env, []string{b.program(t)}, cases)
	j := b.newJob(t).launch(argv...)
	j.patience *= 4
	return j
}

func expectPassed(j *job, code, locales int) {
	j.t.Helper()
	if got := j.wait(); got != code || strings.Count(j.stdout.String(), "passed\n") != locales {
		j.t.Errorf("exit code %d\nstdout: %s\nstderr: %s", got, &j.stdout, &j.stderr)
	}
}

func (b talkBed) passes(t *testing.T, cases ...string) {
	t.Helper()
	expectPassed(b.job(t, nil, cases...), 0, b.locales)
}

// conforms runs the whole suite.
func (b talkBed) conforms(t *testing.T) {
	for _, name := range []string{"all", "cancelled-before", "cancelled-during", "panicking", "absent", "closing", "frozen", "reopen", "idle"} {
		t.Run(name, func(t *testing.T) { b.passes(t, name) })
	}
	t.Run("computing", func(t *testing.T) { b.with("GOMAXPROCS=1").passes(t, "computing") })
	t.Run("killed", func(t *testing.T) {
		expectPassed(b.job(t, []string{"--keep-going"}, "killed"), 128+int(syscall.SIGKILL), b.locales-1)
	})
	t.Run("Main", func(t *testing.T) {
		j := b.job(t, nil, "main").expect(0)
		j.expectLines(fmt.Sprint(0, " ", slices.Repeat([]int{2 * b.locales}, b.locales)))
		expectTalkFailure(b.job(t, nil, "main-fails"), "the plan failed")
		expectTalkFailure(b.job(t, nil, "main-dies"), "locale 0 has gone")
		expectTalkFailure(b.job(t, nil, "main-on"), "locale 1 called AllReduce of int, but not all locales did")
	})
}

func expectTalkFailure(j *job, phrase string) {
	j.t.Helper()
	if code := j.wait(); code != 1 || !strings.Contains(j.stderr.String(), phrase) {
		j.t.Errorf("exit code %d, want 1 and %q: %s", code, phrase, &j.stderr)
	}
}

func oneNode(locales int) talkBed { return talkBed{bed: here, locales: locales, program: racedTalk} }

func TestTalkOnSharedMemory(t *testing.T) {
	oneNode(3).conforms(t)
	t.Run("alone", func(t *testing.T) { oneNode(1).passes(t, "all") })
	t.Run("a core each, in pure Go", func(t *testing.T) { talkBed{bed: here, locales: 2, program: pureGoTalk}.passes(t, "all") })
	t.Run("more than fit at the board", func(t *testing.T) { talkBed{bed: here, locales: 66, program: pureGoTalk}.passes(t, "neighbours") })
	t.Run("a collective in Main", func(t *testing.T) {
		expectTalkFailure(oneNode(2).job(t, nil, "main-alone"), "a function that OnAll runs")
		oneNode(2).job(t, nil, "main-slow").expect(0).expectLines("2")
	})
}

func TestTalkOverUCX(t *testing.T) {
	head := newCluster(t)
	t.Run("one on each node", func(t *testing.T) {
		talkBed{overSSH(head, "n[1-3]"), 3, ucxSettings(t, "eth0"), racedTalk}.conforms(t)
	})
	t.Run("two, two and one", func(t *testing.T) {
		talkBed{inAllocation(t, head, "-N3", "--exclusive"), 5, ucxSettings(t, "eth0"), racedTalk}.conforms(t)
	})
	t.Run("as UCX is installed", func(t *testing.T) { // the namespaces hold only their own interfaces
		talkBed{overSSH(head, "n[1-2]"), 2, ucxSettings(t, "")[2:], racedTalk}.passes(t, "values", "call-failures")
	})
}

// A program of collectives alone has always run where only the launcher reaches
// the nodes.
func TestCollectivesWhereNodesCannotReachEachOther(t *testing.T) {
	head := newCluster(t)
	for _, port := range []string{"to-n1", "to-n2"} {
		head.newJob(t).command("bridge", "link", "set", "dev", port, "isolated", "on").succeed()
	}
	run := func(example string) *job {
		argv := slices.Concat([]string{"-q", "-nl", "3", "env"}, ucxSettings(t, "eth0"), []string{buildOnce(example, "1", "./examples/"+example)(t)})
		return overSSH(head, "n[1-2]").newJob(t).launch(argv...)
	}
	triad, random := run("triad").start(), run("random").start()
	if out := triad.succeed(); !strings.Contains(out, "job total") {
		t.Errorf("it printed %q", out)
	}
	expectTalkFailure(random, "let the nodes connect to each other")
}

// The cluster is too small for a tree of three levels, or to deal locales round it.
func TestTalkOverUCXOnManyNodes(t *testing.T) {
	talkBed{here, 12, append(ucxSettings(t, "lo"), "TALK_NODES=0,1,2,3,4,5,6,7,8,9,0,9"), racedTalk}.passes(t, "values", "grids", "array-refusals")
}

func TestTalkWithoutUCX(t *testing.T) {
	const nodes = "TALK_NODES=0,0,1"
	b := talkBed{here, 3, []string{nodes}, pureGoTalk}
	b.passes(t, "values", "mismatches", "no-ucx")
	for _, name := range []string{"cancelled-before", "cancelled-during", "panicking"} {
		t.Run(name, func(t *testing.T) { b.passes(t, name) })
	}
	t.Run("memory", func(t *testing.T) { b.with("TALK_ROUNDS=1500").passes(t, "flat") })
	t.Run("a library that does not load", func(t *testing.T) {
		folder := t.TempDir()
		check(t, os.WriteFile(folder+"/libucp.so.0", nil, 0o600))
		talkBed{here, 3, []string{nodes, "LD_LIBRARY_PATH=" + folder}, racedTalk}.passes(t, "no-ucx")
	})
	t.Run("Hydra", func(t *testing.T) {
		testenv.Need(t, "mpiexec.hydra")
		expectPassed(here.newJob(t).command("env", nodes, "mpiexec.hydra", "-n", "3", pureGoTalk(t), "values", "mismatches", "no-ucx"), 0, 3)
	})
}

func TestTalkUnderOtherLaunchers(t *testing.T) {
	saysWhy := func(j *job) {
		j.t.Helper()
		if j.wait() == 0 || !strings.Contains(j.stderr.String(), "this job has 2 locales but no PMI_FD") {
			j.t.Errorf("stdout: %s\nstderr: %s", &j.stdout, &j.stderr)
		}
	}
	t.Run("Hydra", func(t *testing.T) {
		testenv.Need(t, "mpiexec.hydra")
		expectPassed(here.newJob(t).command("mpiexec.hydra", "-n", "3", pureGoTalk(t), "all"), 0, 3)
	})
	t.Run("Open MPI", func(t *testing.T) {
		testenv.Need(t, "mpirun.openmpi")
		saysWhy(here.newJob(t).command("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2", pureGoTalk(t), "values"))
	})
	t.Run("srun", func(t *testing.T) {
		head := newCluster(t)
		saysWhy(head.newJob(t).command("srun", "-N2", "-n2", pureGoTalk(t), "values"))
		srun := slices.Concat([]string{"srun", "--mpi=pmi2", "-N2", "-n3", "env"}, ucxSettings(t, "eth0"))
		expectPassed(head.newJob(t).command(append(srun, racedTalk(t), "values", "calls")...), 0, 3)
	})
}

// A program that has no messages may want the launcher for MPI, so Init must
// leave it alone.
func TestInitAloneSaysNothingToTheLauncher(t *testing.T) {
	pair := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))(t)
	ours, theirs := os.NewFile(uintptr(pair[0]), "server"), os.NewFile(uintptr(pair[1]), "client")
	defer ours.Close()
	j := here.newJob(t).command("env", "PMI_FD=3", "PMI_RANK=0", "PMI_SIZE=2", "hello")
	j.cmd.ExtraFiles = []*os.File{theirs}
	j.succeed()
	check(t, theirs.Close())
	if n, _ := ours.Read(make([]byte, 1)); n > 0 {
		t.Error("the program spoke PMI")
	}
}

// A locale that never talks must join all the same, and one that links MPI must
// not, however the linker has laid out their code.
func TestWhoJoinsDoesNotDependOnTheLayout(t *testing.T) {
	for _, seed := range []string{"1", "2"} {
		shuffled := buildOnce("bystander"+seed, "0", "-ldflags=-randlayout="+seed, "./internal/e2e/talk/bystander")
		expectPassed(here.newJob(t).launch("-q", "-nl", "3", shuffled(t)), 0, 3)
	}
	testenv.Need(t, "mpicc.mpich")
	withMPI := buildOnce("withmpi", "1", "-tags=mpi", "-ldflags=-randlayout=1", "./internal/e2e/talk/withmpi")
	expectPassed(here.newJob(t).launch("-q", "-nl", "2", "env", "UCX_NET_DEVICES=lo", withMPI(t)), 0, 2)
}

func TestAnInspectionNamesTheRuntimesCall(t *testing.T) {
	j := talkBed{bed: here, locales: 5, program: pureGoTalk}.job(t, nil, "waiting").start()
	want := []string{"Recv(from 3, tag 7)", "AllReduce", "On stuck(locale 0)", "RecvAny(tag -2)"}
	pid := j.listedPID()
	j.until("the calls are named", func() bool {
		var got []string
		for _, locale := range j.inspect(pid) {
			got = append(got, locale.WaitingIn)
		}
		return len(got) == 5 && slices.Equal(got[:4], want) && !strings.Contains(got[4], "Recv") // its wait is over
	})
	j.signal(launcherRole, syscall.SIGTERM).wait()
}

func TestTalkMemoryIsFlat(t *testing.T) {
	talkBed{here, 2, []string{"TALK_ROUNDS=1000000"}, pureGoTalk}.passes(t, "flat")
}

func needNamespaces(t *testing.T) {
	testenv.Need(t, "unshare")
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, for namespaces")
	}
}

func TestTalkBetweenContainers(t *testing.T) {
	needNamespaces(t)
	contained := func(namespace string, cases ...string) *job {
		return here.newJob(t).launch(append([]string{"-q", "-nl", "2", "unshare", "--fork", namespace, pureGoTalk(t)}, cases...)...)
	}
	expectPassed(contained("--pid", "traffic", "interrupted"), 0, 2) // neither may read the other's memory
	expectPassed(contained("--net", "values"), 0, 2)                 // through the launcher
	expectTalkFailure(contained("--net", "traffic"), "network namespace")
}

func TestTalkNeedsNoRoomInDevShm(t *testing.T) {
	needNamespaces(t)
	b := talkBed{bed: here, locales: 3, program: racedTalk}
	b.enter = []string{"unshare", "--mount", "sh", "-c",
		`mount -t tmpfs -o size=4k tmpfs /dev/shm && head -c 4096 /dev/zero > /dev/shm/full && exec "$@"`, "sh"}
	b.passes(t, "arrays", "traffic")
}

func TestTalkSaysWhenItGetsNoSharedMemory(t *testing.T) {
	limited := func(blocks int, name string) *job {
		return here.newJob(t).launch("-q", "-nl", "2", "sh", "-c", fmt.Sprintf(`ulimit -f %d; exec "$0" %s`, blocks, name), pureGoTalk(t))
	}
	expectTalkFailure(limited(8, "values"), "ulimit -f")    // too little for a ring
	expectTalkFailure(limited(2000, "arrays"), "ulimit -f") // or for an array
}

func TestTalkLeavesNoSegment(t *testing.T) {
	j := talkBed{bed: here, locales: 3, program: pureGoTalk}.job(t, nil, "holding").start()
	j.untilFiles("ready.*", 3)
	segments := 0
	for _, p := range j.processes() {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.pid))
		for line := range strings.Lines(string(maps)) {
			// Memory without a name cannot outlive its processes, nor be opened by others.
			if strings.Contains(line, " rw-s ") {
				if segments++; !strings.HasSuffix(line, "/memfd:golaunch (deleted)\n") {
					t.Errorf("a segment has a name: %s", line)
				}
			}
		}
	}
	if segments == 0 {
		t.Error("no segment was found")
	}
	j.signal(launcherRole, syscall.SIGKILL).wait()
	j.untilGone()
}

func TestTalkAppearsInTheTrace(t *testing.T) {
	j := oneNode(2).job(t, []string{"--trace", "trace.json"}, "traced")
	expectPassed(j, 0, 2)
	type event struct {
		Name, Ph, ID string
		Pid, Tid     int
		Ts, Dur      float64
	}
	var file struct{ TraceEvents []event }
	check(t, json.Unmarshal(must(os.ReadFile(j.dir+"/trace.json"))(t), &file))
	rangeAround := func(end event) string {
		const rounding = 1 // of today's microseconds in a float64
		for _, e := range file.TraceEvents {
			if e.Ph == "X" && e.Pid == end.Pid && e.Tid == end.Tid && e.Ts-rounding <= end.Ts && end.Ts <= e.Ts+e.Dur+rounding &&
				(end.Name == "message") == (e.Name == map[string]string{"s": "Send", "f": "Recv"}[end.Ph]) && (end.Name == "message" || strings.HasPrefix(e.Name, "On")) {
				return fmt.Sprint(e.Pid, " ", e.Name)
			}
		}
		return "nothing"
	}
	var arrows []string
	for _, start := range file.TraceEvents {
		for _, end := range file.TraceEvents {
			if start.Ph == "s" && end.Ph == "f" && start.ID == end.ID && start.Ts <= end.Ts {
				arrows = append(arrows, rangeAround(start)+" > "+rangeAround(end))
			}
		}
	}
	slices.Sort(arrows)
	if want := []string{
		"0 On greet > 1 On greet, for locale 0", "0 On greet, for locale 1 > 1 On greet", "0 Send > 1 Recv",
		"1 On greet > 0 On greet, for locale 1", "1 On greet, for locale 0 > 0 On greet", "1 Send > 0 Recv",
	}; !slices.Equal(arrows, want) {
		t.Errorf("the arrows are %q", arrows)
	}
}

func TestTalkBenchmarkRuns(t *testing.T) {
	testenv.Need(t, "mpicc.mpich")
	out := here.newJob(t).command(bin+"/golaunch-bench", "talk", "--only", "node", "--runs", "1").succeed()
	if strings.Count(out, "µs") != 11 || strings.Count(out, "GB/s") != 6 || strings.Count(out, " ns") != 6 {
		t.Errorf("it printed:\n%s", out)
	}
}
