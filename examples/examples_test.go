package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// make builds the examples beside golaunch, in a folder that people put first on PATH.
func TestNoExampleHidesASystemCommand(t *testing.T) {
	sources, _ := filepath.Glob("*/main.go")
	if len(sources) == 0 {
		t.Fatal("there are no examples")
	}
	for _, source := range sources {
		// These two are released names, and no base system has them.
		if name := filepath.Dir(source); name != "hello" && name != "heat" {
			if path, err := exec.LookPath("/usr/bin/" + name); err == nil {
				t.Errorf("the example %s would hide %s", name, path)
			}
		}
	}
}

// Each example checks its own result, on a GPU if there is one.
func TestExamplesRunWithNoArguments(t *testing.T) {
	folder := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", folder, "./...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	host, _ := os.Hostname()
	for name, want := range map[string]string{
		"hello":      `^Hello from locale 0 of 1 on ` + regexp.QuoteMeta(host) + `: CPUs .*, GPUs none\n$`,
		"triad":      `result ok\njob total: [\d.]+ GB/s\n$`,
		"cholesky":   `1540 tasks .* result ok\n$`,
		"heat":       `2000 steps .* result ok\n$`,
		"samplesort": `^1000000 keys .* result ok\n$`,
		"queue":      `^664579 primes, .* result ok\n$`,
		"mg":         `^side 32 .* norm 5\.3077070057\d+e-05, result ok\n$`,
		"bfs":        `^\d+ of 65536 vertices .* result ok\n$`,
		"random":     `^100000 updates .* result ok\n$`,
	} {
		if out, err := exec.Command(filepath.Join(folder, name)).CombinedOutput(); err != nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}
