package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golaunch/golaunch/internal/testenv"
)

func TestPipedInputToAnInteractiveLocaleIsData(t *testing.T) {
	noise := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	inputs := map[string][]byte{
		"keys":       []byte("a\025b\023c\n\004\026\003\032\034\177\027\022\r\n\x00\377"),
		"noise":      noise,
		"long lines": fmt.Appendf(nil, "%4094d\n%4095d\n%4096d\n%100000d\n%4095d", 1, 2, 3, 4, 5),
		"only ^D":    bytes.Repeat([]byte{4}, 10_000),
	}
	// A terminal hands over lines, whose ends must not pass for the end of the input.
	readers := map[string]string{"in blocks": "cat", "by the byte": "dd bs=1 status=none", "by the line's limit": "dd bs=4095 status=none"}
	for inputName, input := range inputs {
		for readerName, reader := range readers {
			t.Run(inputName+" "+readerName, func(t *testing.T) {
				j := here.newJob(t).launch("--interactive", "0", "sh", "-c", "[ -t 0 ] && "+reader+" > got")
				j.cmd.Stdin = bytes.NewReader(input)
				j.expect(0)
				if got := must(os.ReadFile(j.dir + "/got"))(t); !bytes.Equal(got, input) {
					t.Errorf("%d bytes of %d arrived: %.60q", len(got), len(input), got)
				}
			})
		}
	}
}

func TestGDBTakesAPipedScript(t *testing.T) {
	testenv.Need(t, "gdb")
	j := here.newJob(t).launch("--interactive", "0", "gdb", "-q", "-nx")
	j.cmd.Stdin = strings.NewReader("print 6 * 7\nprint \"" + strings.Repeat("x", 5000) + "\"\nprint sizeof($)\n")
	expectMatch(t, j.succeed(), `(?s)\$1 = 42.*\$3 = 5001`)
}

func TestAnInteractiveLocalesLinesAreWholeWhereNobodyLooks(t *testing.T) {
	// The pause is longer than the one after which a prompt is shown.
	const script = `case $ID in
		0) printf 'half a'; sleep 0.4; : > $D/half; until [ -e $D/other ]; do sleep 0.02; done; sleep 0.2; echo ' line';;
		1) until [ -e $D/half ]; do sleep 0.02; done; echo another; : > $D/other;; esac`
	t.Run("a file", func(t *testing.T) {
		j := here.newJob(t).shell(script, "--interactive", "0")
		file := must(os.Create(j.dir + "/log"))(t)
		defer file.Close()
		j.cmd.Stdout = file
		_ = must(j.cmd.StdinPipe())(t)
		j.expect(0)
		_, _ = j.stdout.Write(must(os.ReadFile(file.Name()))(t))
		j.expectLines("half a line", "another")
	})
	t.Run("a pipe, once the input has ended", func(t *testing.T) {
		here.newJob(t).shell(script, "--interactive", "0").expect(0).expectLines("half a line", "another")
	})
	t.Run("but a program at both pipes sees the prompt", func(t *testing.T) {
		j := here.newJob(t).shell(`[ $ID = 0 ] || exit 0; printf 'name? '; read name; echo hello $name`, "--interactive", "0")
		keyboard := must(j.cmd.StdinPipe())(t)
		j.start().untilShown("name? ")
		_, _ = io.WriteString(keyboard, "Ada\n")
		j.expect(0).expectLines("name? hello Ada")
	})
}

func TestInteractiveInputOutlastsARestart(t *testing.T) {
	const script = `[ $ID = 3 ] || exit 0; ready; until [ -e $D/go ]; do sleep 0.02; done
		if [ $GOLAUNCH_ATTEMPT = 2 ]; then cat >> got; else read line; echo $line >> got; exit 1; fi`
	var lines strings.Builder
	for i := range 100_000 { // more than the terminal and the connection hold
		fmt.Fprintln(&lines, i)
	}
	expectGot := func(j *job, want string) {
		if got := string(must(os.ReadFile(j.dir + "/got"))(j.t)); got != want {
			j.t.Errorf("%d bytes of %d arrived: %.60q", len(got), len(want), got)
		}
	}
	inEveryBed(t, func(t *testing.T, b bed) {
		for _, input := range []string{"a\nb\nc\n", lines.String()} {
			j := b.newJob(t).shell(script, "--interactive", "3", "--max-restarts", "2")
			j.file("go", "")
			j.cmd.Stdin = strings.NewReader(input)
			j.succeed()
			expectGot(j, input)
		}
		j := b.newJob(t).shell(script, "--interactive", "3", "--max-restarts", "2")
		keyboard := onTerminal(j)
		j.untilFiles("ready.*", 1)
		j.until("the terminal is raw", func() bool { return isRaw(t, keyboard) })
		fmt.Fprint(keyboard, "one\rtwo\rthree\r\x04")
		j.untilShown("three")
		j.file("go", "")
		j.succeed()
		expectGot(j, "one\ntwo\nthree\n")
	})
}

// The shell takes the terminal back as soon as the script stops, and golaunch is
// in the background by the time that it restores the modes. dash restores none itself.
func TestTSTPToAScriptsGroupRestoresTheTerminal(t *testing.T) {
	testenv.Need(t, "dash")
	j := here.newJob(t)
	j.file("script", "#!/bin/sh\ngolaunch --interactive 0 sleep 600; true\n")
	keyboard := onTerminal(j.command("dash", "-mc", `./script; echo stopped; until [ -e $D/go ]; do sleep 0.02; done; fg`))
	j.until("the terminal is raw", func() bool { return isRaw(t, keyboard) })
	group := must(syscall.Getpgid(j.pidOf(launcherRole)))(t)
	check(t, syscall.Kill(group, syscall.SIGTSTP))
	j.untilShown("stopped")
	j.signal(launcherRole, syscall.SIGTSTP).until("the terminal is restored", func() bool { return !isRaw(t, keyboard) })
	j.until("the launcher has stopped", func() bool { return isStopped(j.pidOf(launcherRole)) })
	j.file("go", "")
	j.until("the terminal is taken again", func() bool { return isRaw(t, keyboard) })
	j.signal(launcherRole, syscall.SIGTERM).wait()
}

func TestTSTPBetweenAttemptsRestoresTheTerminal(t *testing.T) {
	j := here.newJob(t).launch("-q", "--interactive", "0", "--max-restarts", "1000000", "sh", "-c", ": > ready; exit 1")
	keyboard := onTerminal(j)
	j.untilFiles("ready", 1)
	for round := range 30 {
		resume := j.stopLauncher(syscall.SIGTSTP)
		if isRaw(t, keyboard) {
			t.Fatalf("the terminal is raw at stop %d", round)
		}
		check(t, os.RemoveAll(j.dir+"/ready"))
		resume()
		j.untilFiles("ready", 1)
		// A worker that was already starting may have made the file. One
		// more attempt shows that the launcher runs again.
		check(t, os.RemoveAll(j.dir+"/ready"))
		j.untilFiles("ready", 1)
		// A TSTP right behind a CONT is taken to have come before it.
		time.Sleep(50 * time.Millisecond)
	}
	j.signal(launcherRole, syscall.SIGTERM).wait()
}
