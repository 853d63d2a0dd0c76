package launcher_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golaunch/golaunch/launcher"
	"github.com/golaunch/golaunch/partition"
)

func TestMain(m *testing.M) {
	if code, wasAgent := launcher.Agent(os.Args[1:]); wasAgent {
		os.Exit(code)
	}
	m.Run()
}

func ExampleJob_Start() {
	job := &launcher.Job{Args: []string{"tr", "a-z", "A-Z"}, Method: launcher.Local, Stdin: strings.NewReader("hello\n"), Stdout: os.Stdout}
	if err := job.Start(context.Background()); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(job.Wait())
	// Output:
	// HELLO
	// <nil>
}

func shellJob(script string) *launcher.Job {
	shape, _ := partition.ParseShape("2")
	return &launcher.Job{Args: []string{"sh", "-c", script}, Method: launcher.Local, Request: partition.Request{Shape: shape}, Grace: time.Second, Quiet: true}
}

func run(ctx context.Context, job *launcher.Job) error {
	if err := job.Start(ctx); err != nil {
		return err
	}
	return job.Wait()
}

func expectCode(t *testing.T, err error, code int, phrase string) {
	t.Helper()
	if failure, ok := errors.AsType[*launcher.Error](err); !ok || failure.Code != code || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %#v (%[1]v), want code %d and %q", err, code, phrase)
	}
}

func TestWaitReturnsTheFirstCause(t *testing.T) {
	var stderr strings.Builder
	job := shellJob(`[ $GOLAUNCH_LOCALE_ID = 1 ] && echo last words >&2 && exit 3; sleep 600`)
	job.Stderr = &stderr
	expectCode(t, run(t.Context(), job), 3, "locale 1")
	if !strings.HasPrefix(stderr.String(), "last words\n[ERROR]") {
		t.Errorf("stderr is %q", &stderr)
	}
	expectCode(t, job.Wait(), 3, "locale 1")
	if job.Start(t.Context()) == nil {
		t.Error("a job started twice")
	}
}

func TestWhatCannotStart(t *testing.T) {
	expectCode(t, new(launcher.Job).Start(t.Context()), 2, "no program")
	expectCode(t, run(t.Context(), &launcher.Job{Args: []string{"./absent"}, Method: launcher.Local}), 127, "absent")
	if new(launcher.Job).Wait() == nil {
		t.Error("Wait succeeded without Start")
	}
}

func TestCancellingEndsTheJobAndSparesOtherChildren(t *testing.T) {
	other := exec.Command("sh", "-c", "read line; exit 5")
	release, _ := other.StdinPipe()
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job := shellJob(`setsid sleep 600 & echo $!; wait`)
	reader, writer := io.Pipe()
	job.Stdout = writer
	if err := job.Start(ctx); err != nil {
		t.Fatal(err)
	}
	var daemons [2]int
	if _, err := fmt.Fscan(reader, &daemons[0], &daemons[1]); err != nil {
		t.Fatal(err)
	}
	cancel()
	if err := job.Wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("Wait returns %v", err)
	}
	for _, pid := range daemons {
		if _, err := os.Stat(fmt.Sprint("/proc/", pid)); err == nil {
			t.Errorf("process %d is left", pid)
		}
	}
	_ = release.Close()
	if _ = other.Wait(); other.ProcessState.ExitCode() != 5 {
		t.Errorf("the other child: %v", other.ProcessState)
	}
}

func TestJobsRunSideBySideAndLeaveNoDescriptor(t *testing.T) {
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	_ = run(t.Context(), shellJob("true")) // Go opens its poller once
	before := descriptors()
	jobs, outputs := make([]*launcher.Job, 6), make([]strings.Builder, 6)
	for i := range jobs {
		jobs[i] = shellJob(fmt.Sprint("echo ", i))
		jobs[i].Stdout = &outputs[i]
		if err := jobs[i].Start(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	for i, job := range jobs {
		if err := job.Wait(); err != nil || outputs[i].String() != fmt.Sprintf("%d\n%[1]d\n", i) {
			t.Errorf("job %d: %v, %q", i, err, &outputs[i])
		}
	}
	// The last few are closed in the background.
	for deadline := time.Now().Add(30 * time.Second); descriptors() > before; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d descriptors became %d", before, descriptors())
		}
	}
}

func TestSeveralProgramsAreOneJob(t *testing.T) {
	const report = `echo $GOLAUNCH_LOCALE_ID/$GOLAUNCH_NUM_LOCALES $GOLAUNCH_APP_ID $0 $WORD $(pwd)`
	var stdout strings.Builder
	job := &launcher.Job{Method: launcher.Local, Env: []string{"WORD=job"}, Dir: "/usr", Stdout: &stdout, Programs: []launcher.Program{
		{Args: []string{"sh", "-c", report, "first"}, Locales: 1, Env: []string{"WORD=own"}, Dir: "/"},
		{Args: []string{"sh", "-c", report, "second"}, Locales: 2},
	}}
	err := run(t.Context(), job)
	want := []string{"0/3 0 first own /\n", "1/3 1 second job /usr\n", "2/3 1 second job /usr\n"}
	if got := slices.Sorted(strings.Lines(stdout.String())); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v, %q", err, got)
	}
}

func TestAnEndedJobLeavesStdinToTheCaller(t *testing.T) {
	for _, interactive := range []*int{nil, new(0)} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(writer, "for the job")
		job := shellJob(`[ $GOLAUNCH_LOCALE_ID != 0 ] || read line`)
		job.Stdin, job.Interactive = reader, interactive
		if err := run(t.Context(), job); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(writer, "for the caller")
		time.Sleep(100 * time.Millisecond) // for a reader that is left to take it
		_ = writer.Close()
		if got, _ := io.ReadAll(reader); string(got) != "for the caller" {
			t.Errorf("the caller reads %q", got)
		}
		_ = reader.Close()
	}
}
