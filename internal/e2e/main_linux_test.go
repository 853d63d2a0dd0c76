package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// root is the repository, and bin holds what was built from it.
var root, bin string

// underRaceDetector builds golaunch, and so its agents, with -race.
var underRaceDetector = os.Getenv("GOLAUNCH_TEST_RACE") != ""

func TestMain(m *testing.M) {
	// Under nohup, every job would inherit an ignored HUP.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	flag.Parse()
	if flagValue("test.list") != "" {
		return m.Run(), nil
	}
	if err := selectTests(); err != nil {
		return 0, err
	}
	if root, err = filepath.Abs("../.."); err != nil {
		return 0, err
	}
	if bin, err = os.MkdirTemp("", "golaunch-bin"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(bin)
	if err := os.Chmod(bin, 0o755); err != nil {
		return 0, err
	}
	programs := []string{"./cmd/...", "./internal/e2e/worker", "./examples/hello", "./examples/triad", "./examples/cholesky"}
	if os.Getenv(onlyVariable) == "quick" {
		programs = quickPrograms
	}
	build := exec.Command("go", append([]string{"build", "-o", bin + "/"}, programs...)...)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go build: %w\n%s", err, out)
	}
	if underRaceDetector {
		build = exec.Command("go", "build", "-race", "-o", bin+"/", "./cmd/golaunch")
		build.Dir = root
		if out, err := build.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("go build -race: %w\n%s", err, out)
		}
	}
	return m.Run(), nil
}
