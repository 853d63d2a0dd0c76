package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/testenv"
)

// onTerminal starts the job on a new pseudo-terminal, whose screen goes to
// j.stdout, and returns the keyboard.
func onTerminal(j *job) *os.File {
	master := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))(j.t)
	j.t.Cleanup(func() { _ = master.Close() })
	check(j.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number := must(unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN))(j.t)
	terminal := must(os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0))(j.t)
	defer terminal.Close()
	j.cmd.Stdin, j.cmd.Stdout, j.cmd.Stderr = terminal, terminal, terminal
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	j.start()
	go func() { _, _ = io.Copy(&j.stdout, master) }()
	return master
}

func (j *job) untilShown(text string) {
	j.t.Helper()
	j.until(fmt.Sprintf("the screen shows %q", text), func() bool { return strings.Contains(j.stdout.String(), text) })
}

func TestAPromptShowsAndIsAnswered(t *testing.T) {
	j := here.newJob(t)
	keyboard := onTerminal(j.shell(`[ $ID = 0 ] || exit 0; printf 'name? '; read name; echo "hello $name"; cat; echo end`, "--label"))
	j.untilShown("0: name? ")
	fmt.Fprint(keyboard, "Ada\n")
	j.untilShown("hello Ada")
	fmt.Fprint(keyboard, "\x04")
	j.untilShown("0: end")
	j.expect(0)
}

func TestCtrlCReachesOnlyTheLauncher(t *testing.T) {
	j := here.newJob(t)
	keyboard := onTerminal(j.shell(`trap 'echo got INT' INT; ` + idle))
	j.untilFiles("ready.*", 4)
	fmt.Fprint(keyboard, "\x03")
	j.untilShown("received SIGINT")
	if j.expect(130); strings.Contains(j.stdout.String(), "got INT") {
		t.Error("a locale got the terminal's signal")
	}
}

func TestABackgroundLauncherIsNotStoppedByReading(t *testing.T) {
	testenv.Need(t, "bash")
	j := here.newJob(t)
	j.file("locale", "#!/bin/sh\nuntil [ -e $D/go ]; do sleep 0.02; done; echo in the background; read word; echo got $word\n")
	keyboard := onTerminal(j.command("bash", "-mc", `golaunch ./locale & sleep 0.5; read word; echo shell got $word; read word; jobs; fg`))
	fmt.Fprint(keyboard, "first\n")
	j.untilShown("shell got first")
	j.file("go", "")
	j.untilShown("in the background")
	fmt.Fprint(keyboard, "\n")
	j.untilShown("Running")
	fmt.Fprint(keyboard, "second\n")
	j.untilShown("got second")
	j.expect(0)
}

func TestColourOnlyOnATerminalThatWantsIt(t *testing.T) {
	for _, noColour := range []string{"", "1"} {
		j := here.newJob(t).launch("--dry-run", "-nl", "2", "--topology", "core:4")
		j.cmd.Env = append(j.cmd.Env, "NO_COLOR="+noColour, "TERM=xterm")
		onTerminal(j)
		j.untilShown("environment")
		if coloured := strings.Contains(j.expect(0).stdout.String(), "\x1b["); coloured != (noColour == "") {
			t.Errorf("with NO_COLOR=%q, coloured is %v", noColour, coloured)
		}
	}
}

// compile builds a C program of testdata/watch.
func compile(t testing.TB, compiler, name string) string {
	testenv.Need(t, compiler)
	program := filepath.Join(openDir(t), name)
	here.newJob(t).command(compiler, "-g", "-pthread", "-o", program, filepath.Join(root, "testdata/watch", name+".c")).succeed()
	return program
}

func TestSlowBufferedOutputIsNotTornOnATerminal(t *testing.T) {
	j := here.newJob(t).launch("-q", "-nl", "2", compile(t, "gcc", "slow_printf"))
	onTerminal(j)
	j.untilShown("locale 0 line 499 of a slow program\r\n")
	j.untilShown("locale 1 line 499 of a slow program\r\n")
	whole := regexp.MustCompile(`^locale \d line \d+ of a slow program\r\n$`)
	for line := range strings.Lines(j.expect(0).stdout.String()) {
		if !whole.MatchString(line) {
			t.Errorf("torn line %q", line)
		}
	}
}

func TestTwoProgressBarsDoNotScrollATerminal(t *testing.T) {
	for _, format := range []string{`\r%s:%s`, `%s:%s\r`} {
		j := here.newJob(t).shell(`[ $ID -lt 2 ] || exit 0; for i in 1 2 3 4; do printf '` + format + `' $ID $i; sleep 0.15; done; sleep 100`)
		onTerminal(j)
		j.untilShown("0:4")
		j.untilShown("1:4")
		if screen := j.stdout.String(); strings.Contains(screen, "\n") {
			t.Errorf("the bars scroll: %q", screen)
		}
		j.signal(launcherRole, syscall.SIGTERM).expect(143)
	}
}
