package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime"
)

const envWorker = "RUNTIME_TEST_WORKER"

// workers are the programs that the test binary can stand in for.
var workers = map[string]func(context.Context, *runtime.Locale) error{}

func TestMain(m *testing.M) {
	worker := workers[os.Getenv(envWorker)]
	if worker == nil {
		os.Exit(m.Run())
	}
	locale, err := runtime.Init()
	if err == nil {
		err = errors.Join(worker(context.Background(), locale), locale.Close())
	}
	if err != nil {
		fmt.Println("error:", err)
		os.Exit(1)
	}
}

// runWorker runs a worker under a launcher's command line, or alone.
func runWorker(t *testing.T, worker string, launcher []string, env ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	argv := slices.Concat(launcher, os.Args[:1])
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), envWorker+"="+worker, "GORACE=atexit_sleep_ms=0",
		"CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_MAX_CONNECTIONS=", "CUDA_DEVICE_MAX_COPY_CONNECTIONS=", "GOLAUNCH_DEVICE=")
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// expect runs a worker alone, with space-separated variables.
func expect(t *testing.T, worker, env, want string) {
	t.Helper()
	if out, _ := runWorker(t, worker, nil, strings.Fields(env)...); !strings.Contains(out, want) {
		t.Errorf("with %s\n got: %s\nwant: %s", env, out, want)
	}
}
