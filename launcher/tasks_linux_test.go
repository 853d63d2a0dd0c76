package launcher_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/launcher"
	"github.com/golaunch/golaunch/partition"
)

func TestAFarmFromGoCanBeResumedAtOnce(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	for _, want := range []string{"a\nb\n", "b\n"} {
		var stdout strings.Builder
		shape, _ := partition.ParseShape("1")
		job := &launcher.Job{
			Tasks: "-", TaskLog: log, Resume: true, Method: launcher.Local, Request: partition.Request{Shape: shape},
			Stdin: strings.NewReader("echo a\necho b; exit 3\n"), Stdout: &stdout,
		}
		if expectCode(t, run(t.Context(), job), 3, "task 1"); stdout.String() != want {
			t.Errorf("stdout is %q, want %q", &stdout, want)
		}
	}
}

func TestAContextEndsAWaitForRoom(t *testing.T) {
	claims := t.TempDir()
	// start returns once the job has written a line that holds the phrase.
	start := func(ctx context.Context, job *launcher.Job, phrase string) *launcher.Job {
		reader, writer := io.Pipe()
		job.Args, job.WaitForRoom, job.Stdout, job.Stderr = []string{"sh", "-c", "echo running; exec sleep 600"}, true, writer, writer
		// With only its GPUs given, a job takes every core that is free.
		job.Method, job.Request.GPUsPerLocale, job.Env = launcher.Local, new(0), []string{"GOLAUNCH_CLAIMS_DIR=" + claims}
		if err := job.Start(ctx); err != nil {
			t.Fatal(err)
		}
		if line, _ := bufio.NewReader(reader).ReadString('\n'); !strings.Contains(line, phrase) {
			t.Errorf("it wrote %q, want %q", line, phrase)
		}
		go io.Copy(io.Discard, reader) //nolint:errcheck // it only keeps the job from blocking
		t.Cleanup(func() { _ = writer.Close() })
		return job
	}
	holding, endHolder := context.WithCancel(t.Context())
	waiting, endWaiter := context.WithCancel(t.Context())
	holder := start(holding, new(launcher.Job), "running")
	waiter := start(waiting, new(launcher.Job), "waiting for room")
	if endWaiter(); !errors.Is(waiter.Wait(), context.Canceled) {
		t.Errorf("the waiter ended with %v", waiter.Wait())
	}
	endHolder()
	expectCode(t, holder.Wait(), 143, "cancelled")
	if left, _ := os.ReadDir(claims); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}
}
