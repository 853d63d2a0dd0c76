// Package testenv decides what a test does when the machine lacks something.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips the test, or fails it under .ci/run, which installs everything.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("GOLAUNCH_TEST_ALL") != "" {
		t.Fatalf("needs %s, which .ci/run should have provided", what)
	}
	t.Skipf("needs %s", what)
}

// Need calls Missing unless all the programs are on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program+" on PATH")
		}
	}
}
