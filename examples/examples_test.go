package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// Each example checks its own result, on a GPU if there is one.
func TestExamplesRunWithNoArguments(t *testing.T) {
	folder := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", folder, "./...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	host, _ := os.Hostname()
	for name, want := range map[string]string{
		"hello":    `^Hello from locale 0 of 1 on ` + regexp.QuoteMeta(host) + `: CPUs .*, GPUs none\n$`,
		"triad":    `result ok\njob total: [\d.]+ GB/s\n$`,
		"cholesky": `1540 tasks .* result ok\n$`,
		"heat":     `2000 steps .* result ok\n$`,
		"sort":     `^1000000 keys .* result ok\n$`,
		"queue":    `^664579 primes, .* result ok\n$`,
		"random":   `^100000 updates .* result ok\n$`,
	} {
		if out, err := exec.Command(filepath.Join(folder, name)).CombinedOutput(); err != nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}
