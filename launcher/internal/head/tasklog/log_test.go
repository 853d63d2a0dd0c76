package tasklog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

var (
	noon = time.Date(2026, 3, 1, 12, 0, 0, 250e6, time.UTC)
	// savedEntries are those of testdata/format-1.jsonl, which every later release must read.
	savedEntries = []Entry{
		{Task: 0, Line: `./fit a > a.out && echo "é"`, Hosts: []string{"n1"}, Started: noon, Wall: 1500 * time.Millisecond, CPU: 1250 * time.Millisecond, PeakRSS: 4096},
		{Task: 1, Line: "-nl 2 ./solver", Attempt: 1, ExitCode: 139, Hosts: []string{"n1", "n2"}, Started: noon.In(time.FixedZone("", 3600)), Wall: 125 * time.Microsecond},
		{Task: 2, Line: "cat caf\xe9", Started: noon},
	}
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func savedLog(t testing.TB) string { return readFile(t, "testdata/format-1.jsonl") }

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func open(t *testing.T, path string, resume bool) *Log {
	t.Helper()
	log, _, err := Open(path, resume)
	check(t, err)
	t.Cleanup(func() { log.Close() })
	return log
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestAppendWritesFormat1(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing")
	log := open(t, path, true)
	check(t, errors.Join(log.Append(savedEntries[0]), log.Append(), log.Append(savedEntries[1:]...)))
	if diff := cmp.Diff(savedLog(t), readFile(t, path)); diff != "" {
		t.Error(diff)
	}
}

func TestEveryWayToSaveALogResumesAlike(t *testing.T) {
	saved := savedLog(t)
	for name, text := range map[string]string{
		"clean":             saved,
		"Windows":           "\uFEFF" + strings.ReplaceAll(saved, "\n", "\r\n"),
		"blank lines":       "\n" + strings.ReplaceAll(saved, "\n", "\n \n"),
		"no last ending":    strings.TrimSpace(saved),
		"more keys":         strings.ReplaceAll(saved, `"task":`, ` "gpu": [1], "task": `),
		"torn":              saved + `{"task": 1, "li`,
		"torn, then edited": saved + `{"format":1,"ta` + "\r\n\n",
		"zeros":             saved + "{\"for\x00\x00\x00",
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, text)
			list := []string{savedEntries[0].Line, savedEntries[1].Line, "cat caf\xe8", "cat caf\uFFFD", savedEntries[2].Line}
			for _, want := range [][]int{{1, 2, 3}, {2, 3}} {
				log := open(t, path, true)
				if got := remaining(t, log, list); !slices.Equal(got, want) {
					t.Errorf("tasks %v remain, want %v", got, want)
				}
				check(t, errors.Join(log.Append(Entry{Task: 1, Line: list[1]}), log.Close()))
			}
		})
	}
}

func TestALogTornAtAnyByteKeepsItsWholeEntries(t *testing.T) {
	saved := savedLog(t)
	for size := range len(saved) {
		held, err := read(strings.NewReader(saved[:size]), true)
		want := strings.LastIndexByte(saved[:size], '\n') + 1
		if saved[size] == '\n' {
			want = size
		}
		if err != nil || held.size != int64(want) || (held.tornLine > 0) != (want < size) {
			t.Errorf("of %d bytes, want %d kept; got %+v, %v", size, want, held, err)
		}
	}
}

func TestARefusedFileIsUntouched(t *testing.T) {
	saved := savedLog(t)
	for _, c := range []struct {
		text   string
		resume bool
		want   string
	}{
		{saved + `{"form`, false, "add --resume"},
		{"echo a\necho b\n", false, "line 1 is not an entry"},
		{"\necho a", true, "line 2 is not an entry"},
		{`{"rate": 0.1`, true, "line 1 is not an entry"},
		{"\x00\x00", true, "line 1 is not an entry"},
		{saved + "my notes", true, "line 4 is not an entry"},
		{`{"format":1,"task":0,"line":"a"}`, true, `a "line" and an "exit_code"`},
		{`{"format":1,"task":"0"}`, true, `"task" has the wrong type (string)`},
		{saved + `{"task":"a","format":2}`, true, "line 4 has format 2"},
		{"{\"format\":1,\n" + saved, true, "line 1 is cut short"},
		{"\xff\xfe{\x00", true, "UTF-16"},
	} {
		path := fileWith(t, c.text)
		_, _, err := Open(path, c.resume)
		if wantError(t, err, c.want); readFile(t, path) != c.text {
			t.Errorf("%q was changed", c.text)
		}
	}
	_, _, err := Open(t.TempDir(), false)
	wantError(t, err, "is a directory")
}

func TestTwoFarmsCannotHoldOneLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := fileWith(t, "")
		first := open(t, path, false)
		_, _, err := Open(path, true)
		wantError(t, err, "another farm")
		time.AfterFunc(lockPatience/2, func() { first.Close() })
		open(t, path, true)
	})
}

func TestAChildDoesNotKeepTheLock(t *testing.T) {
	path := fileWith(t, "")
	log := open(t, path, false)
	child := exec.Command("sleep", "60")
	check(t, child.Start())
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	check(t, log.Close())
	open(t, path, false)
}

func TestAFileSystemWithoutLocksGivesAWarning(t *testing.T) {
	flock = func(int, int) error { return unix.ENOSYS }
	defer func() { flock = unix.Flock }()
	log, warnings, err := Open(fileWith(t, ""), false)
	check(t, err)
	defer log.Close()
	if len(warnings) != 1 || !strings.Contains(warnings[0], "cannot lock") {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestAFailedWriteLeavesWholeLines(t *testing.T) {
	saved, path := savedLog(t), fileWith(t, "")
	log := open(t, path, false)
	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(len(saved) - 10), Max: limit.Max}))
	err := log.Append(savedEntries...)
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))
	wantError(t, err, "file too large")
	check(t, log.Append(savedEntries[2]))
	if diff := cmp.Diff(saved, readFile(t, path)); diff != "" {
		t.Error(diff)
	}
}

func TestAPipeAsTheLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	check(t, unix.Mkfifo(path, 0o600))
	_, _, err := Open(path, false)
	wantError(t, err, "nothing reads")
	reader, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	check(t, err)
	_, _, err = Open(path, true)
	wantError(t, err, "cannot read back")
	log := open(t, path, false)
	check(t, log.Append(savedEntries...))
	got := make([]byte, len(savedLog(t)))
	if _, err = io.ReadFull(reader, got); err != nil || string(got) != savedLog(t) {
		t.Errorf("the pipe gave %q, %v", got, err)
	}
	reader.Close()
	wantError(t, log.Append(savedEntries...), "broken pipe")
}

func TestAFullDeviceAsTheLog(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no /dev/full")
	}
	wantError(t, open(t, "/dev/full", false).Append(savedEntries...), "no space left")
}

func TestStdoutAsTheLogOverwritesNoOutput(t *testing.T) {
	if os.Getenv("TASKLOG_TEST_CHILD") != "" {
		os.Stdout.WriteString("before\n")
		check(t, open(t, "/dev/stdout", false).Append(savedEntries...))
		return
	}
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	check(t, err)
	defer out.Close()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.Stdout = append(os.Environ(), "TASKLOG_TEST_CHILD=1"), out
	err = child.Run()
	if got := readFile(t, out.Name()); err != nil || !strings.HasPrefix(got, "before\n"+savedLog(t)+"PASS") {
		t.Errorf("%v: %s", err, got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(savedLog(f)))
	f.Add([]byte("\uFEFF" + savedLog(f) + "\r\n{\"form\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		before, err := read(bytes.NewReader(text), true)
		if err != nil {
			return
		}
		mended := string(text[:before.size])
		if before.lacksEnding {
			mended += "\n"
		}
		after, err := read(strings.NewReader(mended+savedLog(t)), true)
		if err != nil || after.tornLine != 0 || len(after.successes.sorted) != len(before.successes.sorted)+2 {
			t.Errorf("after mending and appending: %+v, %v", after, err)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	log, _, err := Open(filepath.Join(b.TempDir(), "log"), false)
	check(b, err)
	defer log.Close()
	for b.Loop() {
		check(b, log.Append(savedEntries[0]))
	}
}

func BenchmarkReadAMillion(b *testing.B) {
	path := filepath.Join(b.TempDir(), "log")
	log, _, err := Open(path, false)
	check(b, err)
	entry := savedEntries[0]
	for entry.Task = range 1_000_000 {
		check(b, log.Append(entry))
	}
	check(b, log.Close())
	for b.Loop() {
		log, _, err = Open(path, true)
		check(b, errors.Join(err, log.Close()))
	}
}
