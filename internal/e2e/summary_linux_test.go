package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/topology"
)

type summary struct {
	Format, Attempts int
	ExitCode         int `json:"exit_code"`
	Locales          []struct {
		ID       int
		Host     string
		ExitCode int     `json:"exit_code"`
		Wall     float64 `json:"wall_seconds"`
		CPU      float64 `json:"cpu_seconds"`
		PeakRSS  float64 `json:"peak_rss_bytes"`
	}
}

func (j *job) summary() (s summary) {
	j.t.Helper()
	check(j.t, json.Unmarshal(must(os.ReadFile(j.dir+"/summary.json"))(j.t), &s))
	return s
}

func TestTheSummaryAgreesWithTime(t *testing.T) {
	testenv.Need(t, "/usr/bin/time", "setsid")
	burn := compile(t, "gcc", "burn")
	inEveryBed(t, func(t *testing.T, b bed) {
		// Locale 0 is the work itself and 1 waits for it. 2 and 3 leave it to an
		// orphan, which in 3 also leaves the process group.
		j := b.newJob(t).shell(`work="/usr/bin/time -o $D/time.$ID -f %U:%S:%M `+burn+` 2 0.6 $((40 + 20 * ID))"
			case $ID in 0) exec $work;; 1) $work;; 2) ($work &);; 3) (setsid $work &);; esac
			until [ -s $D/time.$ID ]; do sleep 0.5; done`, "--summary-file", "summary.json").expect(0)
		got := j.summary()
		if got.Format != 1 || got.Attempts != 1 || len(got.Locales) != 4 {
			t.Fatalf("the summary is %+v", got)
		}
		for id, l := range got.Locales {
			var user, system, kilobytes float64
			must(fmt.Sscanf(string(must(os.ReadFile(fmt.Sprint(j.dir, "/time.", id)))(t)), "%f:%f:%f", &user, &system, &kilobytes))(t)
			t.Logf("locale %d: CPU %.3f against %.2f, memory %.0f against %.0f", id, l.CPU, user+system, l.PeakRSS/1024, kilobytes)
			if math.Abs(l.CPU/(user+system)-1) > 0.05 || math.Abs(l.PeakRSS/1024/kilobytes-1) > 0.05 || l.Wall < 0.6 || l.ID != id {
				t.Errorf("locale %d differs from time's figures: %+v", id, l)
			}
		}
	})
}

func TestASmallLocaleIsNotChargedTheAgentsMemory(t *testing.T) {
	j := here.newJob(t).launch("--summary-file", "summary.json", "sleep", "1").expect(0)
	if got := j.summary().Locales[0].PeakRSS; got == 0 || got > 4<<20 {
		t.Errorf("sleep took %.0f bytes", got)
	}
}

func TestTheSummaryAdvises(t *testing.T) {
	if testenv.Need(t, "taskset"); runtime.NumCPU() < 2 {
		testenv.Missing(t, "2 CPUs")
	}
	burn := compile(t, "gcc", "burn")
	cpus := must(topology.AllowedCPUs())(t).List()[:2]
	for want, script := range map[string]string{
		`locale 0 used 0\.\d of 2 cores|locale 0 used 1\.0 of 2 cores`: `-nl 1 ` + burn + ` 1 0.6 0`,
		`locales 0-1 ran 4 threads at once on 1 core`:                  `-nl 2 ` + burn + ` 4 0.2 0`,
		`locale 0 let threads run outside the partition`:               fmt.Sprintf(`-nl 2 taskset -c %d sleep 0.6`, cpus[1]),
		`locale 1 ran slower than the rest`:                            `-nl 2 sh -c 'sleep $((2 * GOLAUNCH_LOCALE_ID))'`,
	} {
		j := here.newJob(t).command("sh", "-c", fmt.Sprintf("taskset -c %d,%d golaunch -q --smt split --summary %s", cpus[0], cpus[1], script))
		j.succeed()
		expectMatch(t, j.stderr.String(), "Advice: ("+want+")")
	}
}

func TestAJobThatCannotStartReplacesAnOldSummary(t *testing.T) {
	j := here.newJob(t)
	j.file("summary.json", `{"exit_code": 0}`)
	if got := j.launch("--summary-file", "summary.json", "./missing").expect(127, "missing").summary(); got.ExitCode != 127 {
		t.Errorf("the summary is %+v", got)
	}
	here.newJob(t).launch("--summary-file", "no/folder", "true").expect(2, "--summary-file", "no/folder")
	here.newJob(t).launch("--summary-file", "/dev/full", "true").expect(125, "--summary-file", "no space")
}

// memoryCgroup makes a cgroup with a limit below this process's, and returns
// the file through which a process joins it.
func memoryCgroup(t *testing.T, limit string) string {
	own := string(must(os.ReadFile("/proc/self/cgroup"))(t))
	parent, limits := "/sys/fs/cgroup", map[string]string{"memory.max": limit, "memory.swap.max": "0"}
	if v1 := regexp.MustCompile(`:memory:(.*)`).FindStringSubmatch(own); v1 != nil {
		parent, limits = filepath.Join(parent, "memory", v1[1]), map[string]string{"memory.limit_in_bytes": limit, "memory.swappiness": "0"}
	}
	dir, err := os.MkdirTemp(parent, "golaunch")
	if err != nil {
		testenv.Missing(t, "the right to make a memory cgroup")
	}
	t.Cleanup(func() { _ = os.Remove(dir) })
	for name, value := range limits {
		if os.WriteFile(filepath.Join(dir, name), []byte(value), 0) != nil && value == limit {
			testenv.Missing(t, "the memory controller for new cgroups")
		}
	}
	return dir + "/cgroup.procs"
}

func TestTheOutOfMemoryKillerIsNamed(t *testing.T) {
	burn, cgroup := compile(t, "gcc", "burn"), memoryCgroup(t, "150M")
	run := func(want int, script string) string {
		j := here.newJob(t).command("sh", "-c", `echo $$ > $0; exec golaunch -q -nl 2 --grace 0 --summary sh -c "$1"`, cgroup, `[ $GOLAUNCH_LOCALE_ID = 0 ] && exec sleep 600; `+script)
		if code := j.wait(); code != want {
			t.Errorf("exit code %d", code)
		}
		return j.stderr.String()
	}
	expectMatch(t, run(137, "exec "+burn+" 1 0 400"), `locale 1 .*SIGKILL.*out-of-memory killer(?s:.*)Advice: locale 1 ran out of memory`)
	if got := run(137, "kill -9 $$"); strings.Contains(got, "memory") {
		t.Errorf("a plain KILL is reported as:\n%s", got)
	}
	if got := run(1, burn+" 1 0 400; exit 1"); strings.Contains(got, "memory") {
		t.Errorf("golaunch's own KILL of locale 0 is reported as:\n%s", got)
	}
}
