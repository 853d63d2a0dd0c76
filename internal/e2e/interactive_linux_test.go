package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/testenv"
)

func modesOf(t testing.TB, keyboard *os.File) unix.Termios {
	return *must(unix.IoctlGetTermios(int(keyboard.Fd()), unix.TCGETS))(t)
}

func isRaw(t testing.TB, keyboard *os.File) bool { return modesOf(t, keyboard).Lflag&unix.ICANON == 0 }

func TestGDBTakesCommandsAndCtrlC(t *testing.T) {
	testenv.Need(t, "gdb")
	burn := compile(t, "gcc", "burn")
	inEveryBed(t, func(t *testing.T, b bed) {
		j := b.newJob(t).launch("-q", "-nl", "4", "--label", "--interactive", "3", "--under", "3=gdb -q -nx --args", "sh", "-c",
			`[ $GOLAUNCH_LOCALE_ID = 3 ] && exec `+burn+` 1 600 0; echo another locale`)
		keyboard := onTerminal(j)
		j.untilShown("(gdb) ")
		fmt.Fprint(keyboard, "tbreak spin\ry\rrun\r")
		j.untilShown("breakpoint 1, ")
		fmt.Fprint(keyboard, "print seconds\rcontinue\r")
		j.untilShown("= 600")
		j.untilShown("Continuing.")
		fmt.Fprint(keyboard, "\x03")
		j.untilShown("received signal SIGINT")
		fmt.Fprint(keyboard, "kill\ry\rquit\r")
		j.untilShown("0: another locale\r\n")
		if j.expect(0); isRaw(t, keyboard) {
			t.Error("the terminal is left raw")
		}
	})
}

func TestTheTerminalIsRestoredHoweverTheJobEnds(t *testing.T) {
	signal := func(role string, signal syscall.Signal) func(*job) { return func(j *job) { j.signal(role, signal) } }
	endings := map[string]func(*job){}
	for name, end := range map[string]func(*job){
		"another locale fails": func(j *job) { j.file("go", "") },
		"TERM":                 signal(launcherRole, syscall.SIGTERM),
		"KILL":                 signal(launcherRole, syscall.SIGKILL),
		"KILL of an agent":     signal(agentRole, syscall.SIGKILL),
	} {
		endings[name] = func(j *job) {
			// The shell outlives golaunch, as a user's does.
			j.file("locale", "#!/bin/sh\n: > $D/ready.$GOLAUNCH_LOCALE_ID; until [ $GOLAUNCH_LOCALE_ID = 0 -a -e $D/go ]; do sleep 0.05; done; exit 1\n")
			j.command(append([]string{"sh", "-c", `stty -g > before; golaunch "$@" -nl 4 --interactive 3 ./locale; echo ended; read line; stty -g | cmp - before`, "sh"}, j.bed.flags...)...)
			keyboard := onTerminal(j)
			j.untilFiles("ready.*", 4)
			j.until("the terminal is raw", func() bool { return isRaw(j.t, keyboard) })
			end(j)
			j.untilShown("ended")
			j.until("the terminal is restored", func() bool { return !isRaw(j.t, keyboard) })
			fmt.Fprint(keyboard, "\r")
			j.succeed()
			j.untilGone()
		}
	}
	inEveryBed(t, func(t *testing.T, b bed) { runTable(t, b, endings) })
}

func TestAnInteractiveLocaleFollowsSizeStopAndRestart(t *testing.T) {
	j := here.newJob(t).shell(`[ $ID = 2 ] || exec cat; echo attempt $GOLAUNCH_ATTEMPT; trap 'stty size' WINCH
		while :; do read word </dev/tty && exit $word; done`, "--interactive", "2", "--max-restarts", "1")
	keyboard := onTerminal(j)
	j.untilShown("attempt 0")
	j.until("the terminal is raw", func() bool { return isRaw(t, keyboard) })
	fmt.Fprint(keyboard, "3\r")
	j.untilShown("attempt 1")
	j.until("the terminal is raw again", func() bool { return isRaw(t, keyboard) })
	j.signal(launcherRole, syscall.SIGTSTP).until("the terminal is given back", func() bool { return !isRaw(t, keyboard) })
	j.signal(launcherRole, syscall.SIGCONT).until("the terminal is taken again", func() bool { return isRaw(t, keyboard) })
	columns := uint16(100)
	j.until("a new size arrives", func() bool {
		columns++
		check(t, unix.IoctlSetWinsize(int(keyboard.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 37, Col: columns}))
		return strings.Contains(j.stdout.String(), "37 ")
	})
	fmt.Fprint(keyboard, "0\r")
	j.expect(0)
}

func TestAnInteractiveLocaleTakesAScript(t *testing.T) {
	var input strings.Builder
	for i := range 200_000 {
		fmt.Fprintln(&input, i)
	}
	inEveryBed(t, func(t *testing.T, b bed) {
		j := b.newJob(t).shell(`[ $ID != 3 ] || [ -t 0 ] && cat && cat`, "--interactive", "3")
		j.cmd.Stdin = strings.NewReader(input.String() + "no\r\nnewline")
		if got := j.expect(0).stdout.String(); got != input.String()+"no\r\nnewline" {
			t.Errorf("%d bytes came back, ending in %q", len(got), got[max(0, len(got)-40):])
		}
	})
}

func TestAnInteractiveJobLeavesTheTerminalAloneInTheBackground(t *testing.T) {
	testenv.Need(t, "bash")
	j := here.newJob(t)
	j.file("locale", "#!/bin/sh\necho started; read word; echo locale got $word\n")
	keyboard := onTerminal(j.command("bash", "-mc", `golaunch --interactive 0 ./locale & read word; echo shell got $word; jobs; fg`))
	j.untilShown("started")
	fmt.Fprint(keyboard, "first\r")
	j.untilShown("shell got first")
	j.untilShown("Running")
	j.until("the terminal is raw", func() bool { return isRaw(t, keyboard) })
	fmt.Fprint(keyboard, "second\r")
	j.untilShown("locale got second")
	j.expect(0)
}
