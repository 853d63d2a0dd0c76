package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/e2e/lines"
	"github.com/golaunch/golaunch/internal/testenv"
)

// streams is run in every bed.
var streams = map[string]func(j *job){
	"whole lines": func(j *job) { expectWriters(j.t, j.launch("-q", "-nl", "8", "worker", "lines").succeed(), false) },
	"whole labelled lines": func(j *job) {
		expectWriters(j.t, j.launch("-q", "-nl", "8", "--label", "worker", "lines").succeed(), true)
	},
	"whole lines with 2>&1": func(j *job) {
		j.launch("-q", "-nl", "8", "sh", "-c", `exec worker lines >&$((GOLAUNCH_LOCALE_ID % 2 + 1))`).cmd.Stderr = &j.stdout
		expectWriters(j.t, j.succeed(), false)
	},
	"50 MB of stdin": func(j *job) {
		input := make([]byte, 50e6)
		_, _ = rand.NewChaCha8([32]byte{}).Read(input)
		j.shell(`echo $ID $(sha256sum)`).cmd.Stdin = bytes.NewReader(input)
		empty := fmt.Sprintf("%x -", sha256.Sum256(nil))
		j.expect(0).expectLines(fmt.Sprintf("0 %x -", sha256.Sum256(input)), "1 "+empty, "2 "+empty, "3 "+empty)
	},
	"stdin that is never read": func(j *job) {
		zero := must(os.Open("/dev/zero"))(j.t)
		defer zero.Close()
		j.shell(`sleep 0.2`).cmd.Stdin = zero
		j.expect(0)
	},
	"one locale is verbatim": func(j *job) {
		var want bytes.Buffer
		lines.Write(&want, 0)
		if got := j.launch("-q", "-nl", "1", "worker", "lines").succeed(); got != want.String() {
			j.t.Errorf("got %d bytes that differ from the %d written", len(got), want.Len())
		}
	},
	"exact arguments, variables and directory": func(j *job) {
		const awkward = "a b\n'\"$(touch x);*\\\xff"
		check(j.t, os.Mkdir(filepath.Join(j.dir, "a dir"), 0o755))
		j.launch("-q", "-nl", "2", "--chdir", "a dir", "--env", "GIVEN="+awkward, "sh", "-c",
			`printf '%s|' "$@" "$GIVEN" "$INHERITED" "$(pwd -P)" | od -An -tx1 -v | tr -d ' \n'`, "sh", awkward, "", "-nl")
		j.cmd.Env = append(j.cmd.Env, "INHERITED="+awkward)
		want := fmt.Sprintf("%x", strings.Join([]string{awkward, "", "-nl", awkward, awkward, j.dir + "/a dir", ""}, "|"))
		j.expect(0).expectLines(want, want)
	},
	"output files": func(j *job) {
		j.shell(`printf "out $ID"; echo err $ID >&2`, "--output-dir", "new/logs").expect(0)
		for id := range 4 {
			for extension, want := range map[string]string{"out": "out %d", "err": "err %d\n"} {
				got := must(os.ReadFile(fmt.Sprintf("%s/new/logs/locale-%d.%s", j.dir, id, extension)))(j.t)
				if string(got) != fmt.Sprintf(want, id) {
					j.t.Errorf("locale %d's %s file holds %q", id, extension, got)
				}
			}
		}
	},
	"--tee writes files and the terminal": func(j *job) {
		j.launch("-q", "-nl", "8", "--output-dir", "logs", "--tee", "worker", "lines")
		expectWriters(j.t, j.succeed(), false)
		var want bytes.Buffer
		if lines.Write(&want, 7); !bytes.Equal(must(os.ReadFile(j.dir+"/logs/locale-7.out"))(j.t), want.Bytes()) {
			j.t.Error("the file is not what the locale wrote")
		}
	},
	"--show-output hides only stdout": func(j *job) {
		j.shell(`echo out $ID; [ $ID != 1 ] || { seq 1000000; echo err >&2; }`, "--show-output", "0,2-3").expect(0, "err").expectLines("out 0", "out 2", "out 3")
	},
	"--timestamp comes before the label": func(j *job) {
		got := j.shell(`[ $ID != 3 ] || { echo a; until [ -e $D/go ]; do sleep 0.02; done; sleep 1; echo b; }`, "--timestamp", "--label").start()
		j.untilShown("a\n")
		j.file("go", "")
		var first, second float64
		if _, err := fmt.Sscanf(got.succeed(), "%f 3: a\n%f 3: b\n", &first, &second); err != nil || second < first+1 {
			j.t.Errorf("got %q", &j.stdout)
		}
	},
	"--under wraps some locales": func(j *job) {
		j.shell(`echo $ID $A$B`, "--under", "1,3=env 'A=x  $y'", "--under", "2-3=env B==").expect(0).expectLines("0", "1 x $y", "2 =", "3 x $y=")
	},
	"one trace of all locales": func(j *job) {
		j.launch("-q", "-nl", "2", "--trace", "trace.json", "cholesky").succeed()
		var trace struct {
			TraceEvents []struct {
				Name, Ph string
				PID      int
			}
		}
		check(j.t, json.Unmarshal(must(os.ReadFile(j.dir+"/trace.json"))(j.t), &trace))
		var rows, ranges [2]int
		for _, event := range trace.TraceEvents {
			if event.Name == "process_name" {
				rows[event.PID]++
			} else if event.Ph != "M" {
				ranges[event.PID]++
			}
		}
		if rows != [2]int{1, 1} || ranges[0] == 0 || ranges[1] == 0 {
			j.t.Errorf("the trace has %v rows and %v ranges by locale", rows, ranges)
		}
	},
}

func expectWriters(t testing.TB, output string, labelled bool) {
	t.Helper()
	var got [8][][]byte
	for line := range bytes.Lines([]byte(output)) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		if len(line) < 4 || line[0] < '0' || line[0] > '7' {
			t.Fatalf("torn line %.40q", line)
		}
		writer := line[0] - '0'
		if labelled {
			if string(line[1:3]) != ": " {
				t.Fatalf("unlabelled line %.40q", line)
			}
			line = line[3:]
		}
		got[writer] = append(got[writer], line)
	}
	for writer := range got {
		if !slices.EqualFunc(got[writer], lines.Of(writer), bytes.Equal) {
			t.Errorf("writer %d's %d lines are not the ones it wrote", writer, len(got[writer]))
		}
	}
}

func TestStreams(t *testing.T) { runTable(t, here, streams) }

func TestLinesPastTheLimitLoseNothing(t *testing.T) {
	const size = 10 << 20
	out := here.newJob(t).shell(fmt.Sprintf(`head -c %d /dev/zero | tr '\0' $ID`, size)).succeed()
	for line := range strings.Lines(out) {
		if strings.Trim(line, line[:1]) != "\n" {
			t.Fatalf("a line of %d bytes mixes writers", len(line))
		}
	}
	for id := range 4 {
		if got := strings.Count(out, strconv.Itoa(id)); got != size {
			t.Errorf("%d bytes of locale %d arrived", got, id)
		}
	}
}

func TestAFailedJobWaitsForASlowReader(t *testing.T) {
	j := here.newJob(t)
	reader := j.launch("sh", "-c", `head -c 500000 /dev/zero; : > $D/written; exit 3`).stall()
	j.start().untilFiles("written", 1)
	j.until("the failure is reported", func() bool { return j.stderr.String() != "" })
	must(io.ReadFull(reader, make([]byte, 500000)))(t)
	j.expect(3, "code 3")
}

func TestMemoryIsBoundedBehindAStalledReader(t *testing.T) {
	for _, writer := range []string{"yes", "cat /dev/zero"} {
		j := here.newJob(t)
		j.launch("-q", "-nl", "8", "sh", "-c", ": > $D/ready.$GOLAUNCH_LOCALE_ID; exec "+writer).stall()
		j.start().untilFiles("ready.*", 8)
		j.untilBlocked()
		kilobytes := 0
		for _, role := range []string{launcherRole, agentRole} {
			status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", j.pidOf(role))))(t)
			kilobytes += must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))(t)
		}
		if kilobytes*1024 > 64e6 {
			t.Errorf("%s: launcher and agent took %d kB", writer, kilobytes)
		}
		j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM", outputCut)
	}
}

func TestAProgressBarReachesAFileWhileItRuns(t *testing.T) {
	j := here.newJob(t).shell(`[ $ID = 2 ] || exit 0; printf '10%%\r'; until [ -e $D/go ]; do sleep 0.02; done; printf '100%%\n'`).start()
	j.untilShown("10%\r")
	j.file("go", "")
	j.expect(0).expectLines("10%\r100%")
}

func TestManyUnfinishedLinesFitALimitOnMemory(t *testing.T) {
	const locales, size = 1024, 70_000
	j := here.newJob(t)
	// No line ends before all have begun: the lock is held until then.
	lock := must(os.Open(j.file("lock", "")))(t)
	check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	j.file("locale", fmt.Sprintf("#!/bin/sh\nprintf %%%dd 1; : > $D/ready.$GOLAUNCH_LOCALE_ID; exec flock -s $D/lock true\n", size))
	j.command("sh", "-c", fmt.Sprintf("ulimit -v 4000000; exec golaunch -q -nl %d ./locale", locales)).start().untilFiles("ready.*", locales)
	check(t, lock.Close())
	if got, want := j.expect(0).stdout.String(), strings.Repeat(fmt.Sprintf("%*d\n", size, 1), locales); got != want {
		t.Errorf("%d bytes in %d lines arrived", len(got), strings.Count(got, "\n"))
	}
}

func TestATraceWhoseReaderLeavesIsAnError(t *testing.T) {
	testenv.Need(t, "bash")
	j := here.newJob(t).command("bash", "-c", `golaunch -q -nl 2 --trace >(head -1 >/dev/null) sh -c 'yes {} >&4'`)
	j.expect(141, "/dev/fd/", "its reader has closed it")
}

func TestASmallerRunNamesTheLargerOnesFiles(t *testing.T) {
	j := here.newJob(t).command("sh", "-c", "golaunch -q -nl 4 --output-dir logs true && golaunch --oversubscribe -nl 2 --output-dir logs true")
	j.succeed()
	expectMatch(t, j.stderr.String(), `\[WARN\].*logs still holds the files of locales 2 to 3`)
}

func TestWatchFlagsAreChecked(t *testing.T) {
	for flags, phrase := range map[string]string{
		"--tee":                   "add --output-dir",
		"--show-output 1-":        "such as 0,4-7",
		"--show-output 0,4":       "--show-output names locale 4",
		"--dry-run --under 9=env": "--under names locale 9",
		"--under gdb":             "write IDS=CMD",
		"--interactive 4":         "--interactive names locale 4",
		"--stacks":                "--hang-timeout",
		"--ps":                    "--ps runs no program",
		"--max-restarts -1":       "whole number",
		"--wrap --summary":        "does not go with --wrap",
		"--inspect 1":             "--inspect runs no program",
	} {
		here.newJob(t).shell("echo ran", strings.Fields(flags)...).expect(2, phrase).expectLines("")
	}
	here.newJob(t).command("env", "GOLAUNCH_FLAGS=--label --stacks --tee", "sh", "-c", "golaunch --ps >/dev/null && golaunch -q -nl 1 echo ran").expect(0).expectLines("0: ran")
	here.newJob(t).shell(idle, "--under", "2=no-such-tool").expect(127, "no-such-tool")
}
