//go:build cgo && linux

package gpuinit

import (
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// TestMain lets the test binary stand in for golaunch-bench.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "init" {
		os.Exit(Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

// rig is a folder with a fake driver.
type rig struct {
	*testing.T
	folder string
}

func newRig(t *testing.T, flags ...string) rig {
	r := rig{t, t.TempDir()}
	r.compile("libcuda.so.1", append(flags, "testdata/libcuda.c")...)
	return r
}

func (r rig) compile(name string, args ...string) string {
	path := filepath.Join(r.folder, name)
	if out, err := exec.Command("gcc", append(args, "-shared", "-fPIC", "-o", path, "-ldl")...).CombinedOutput(); err != nil {
		r.Fatalf("gcc: %v\n%s", err, out)
	}
	return path
}

func (r rig) run(wantCode int, args string, env ...string) (stdout, stderr string) {
	r.Helper()
	cmd := exec.Command(os.Args[0], strings.Fields("init "+args)...)
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+r.folder, "FAKE_LOCK="+filepath.Join(r.folder, "calls"), "GORACE=atexit_sleep_ms=0")
	cmd.Env = append(cmd.Env, env...)
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantCode {
		r.Fatalf("init %s: %v, want exit %d\n%s%s", args, err, wantCode, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func (r rig) rows(text string) (rows []map[string]float64) {
	r.Helper()
	const header = "procs,wall_ms,min_ms,p50_ms,mean_ms,p95_ms,p99_ms,max_ms,cpu_ms,blocked_ms,failed\n"
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !strings.HasPrefix(text, header) {
		r.Fatalf("not the CSV (%v):\n%s", err, text)
	}
	for _, record := range records[1:] {
		row := map[string]float64{}
		for i, cell := range record {
			if row[records[0][i]], err = strconv.ParseFloat(cell, 64); err != nil {
				r.Fatal(err)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (r rig) contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// The bounds are lower ones, which a slow machine cannot break. They hold only
// if no child enters cuInit before the start time is taken.
func TestSerialisedStartsShowInEveryColumn(t *testing.T) {
	r := newRig(t, "-DINIT_ONLY")
	stdout, _ := r.run(0, "--procs 1,8 --format csv")
	rows := r.rows(stdout)
	if len(rows) != 2 || rows[0]["procs"] != 1 || rows[1]["procs"] != 8 || rows[1]["failed"] != 0 {
		t.Fatalf("rows:\n%s", stdout)
	}
	for column, least := range map[string]float64{"wall_ms": 160, "min_ms": 20, "p50_ms": 80, "mean_ms": 90, "p95_ms": 160, "max_ms": 160, "blocked_ms": 45} {
		if rows[1][column] < least {
			t.Errorf("%s is below %v:\n%s", column, least, stdout)
		}
	}
}

func TestTextHasProgressAndAChart(t *testing.T) {
	r := newRig(t)
	stdout, stderr := r.run(0, "--procs 1,4 --stage context")
	r.contains(stdout, "Stage context", "p99", strings.Repeat("#", 50))
	r.contains(stderr, "starting 4 processes")
	if streams, _ := os.ReadFile(filepath.Join(r.folder, "calls.streams")); len(streams) != 6 {
		t.Errorf("%d streams were made, want one for each process and the probe's", len(streams))
	}
}

func TestABadChildIsCountedAndHoldsNobodyUp(t *testing.T) {
	for variable, cause := range map[string]string{
		"FAKE_FAIL": "cuInit returned error 999", "FAKE_DIE": "killed", "FAKE_DIE_LOADING": "killed", "FAKE_HANG": "--timeout",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			stdout, stderr := r.run(exitFailed, "--procs 4,2 --format csv --timeout 4s", variable+"=2")
			if rows := r.rows(stdout); len(rows) != 2 || rows[0]["failed"] != 1 || rows[0]["min_ms"] < 20 || rows[1]["failed"] != 0 {
				t.Errorf("rows:\n%s", stdout)
			}
			r.contains(stderr, "1 of 4 processes failed", cause)
		})
	}
}

func TestAPreloadedLayerIsMeasured(t *testing.T) {
	r := newRig(t)
	stdout, stderr := r.run(0, "--procs 3 --format csv", "LD_PRELOAD="+r.compile("layer.so", "testdata/interposer.c"))
	if len(r.rows(stdout)) != 1 || strings.Count(stderr, "interposed") != 3 {
		t.Errorf("stdout:\n%sstderr:\n%s", stdout, stderr)
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	for args, message := range map[string]string{
		"--procs 1,5 --stage context": "5 contexts of 200 MiB would not fit the GPU's 900 MiB of free memory: use --procs 4",
		"--procs 8x":                  `"8x"`,
		"--stage kernel":              "init or context",
		"--format json":               "text or csv",
		"--colour":                    "--help",
		"32":                          "--procs",
	} {
		stdout, stderr := r.run(exitUsage, args)
		if r.contains(stderr, message); stdout != "" {
			t.Errorf("init %s printed %q", args, stdout)
		}
	}
}

func TestNoDriver(t *testing.T) {
	r := rig{t, t.TempDir()}
	// A broken file hides a real driver, should the machine have one.
	if err := os.WriteFile(filepath.Join(r.folder, "libcuda.so.1"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, stderr := r.run(exitFailed, "--procs 2")
	r.contains(stderr, "no NVIDIA driver", "libcuda.so.1")
}
