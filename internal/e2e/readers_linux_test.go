package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/testenv"
)

// slowReaders is faults that meet a reader or a disk that is slow. It is run in
// every bed.
var slowReaders = map[string]func(j *job){
	"the time limit passes after the locales have finished": func(j *job) {
		reader := j.launch("-q", "-nl", "2", "--time-limit", "3", "sh", "-c", `seq 130000; : > $D/ready.$GOLAUNCH_LOCALE_ID`).stall()
		// What the pipes on the way hold depends on timing, so golaunch alone must have the room.
		fill(j.t, j.cmd.Stdout.(*os.File))
		j.start().untilFiles("ready.*", 2)
		time.Sleep(6 * time.Second) // the limit, and an interrupted job's wait for its reader
		expectCount(j, readLate(j, reader), 2*130000)
		j.expect(0)
	},
	"a tee that is held up":                 func(j *job) { teeBehindAStalledReader(j, 0).expect(0) },
	"a failed locale's tee that is held up": func(j *job) { teeBehindAStalledReader(j, 3).expect(3, "code 3") },
	"a filter that works before it writes": func(j *job) {
		testenv.Need(j.t, "bash")
		j.launch("-q", "-nl", "1", "bash", "-c", `exec > >(cat > /dev/null; until ((++spins > 100000)); do :; done; echo result); echo input`).expect(0).expectLines("result")
	},
	"a leftover that never stops writing": func(j *job) {
		j.launch("-q", "-nl", "1", "sh", "-c", `yes & until [ -e $D/go ]; do sleep 0.02; done`).cmd.Stdout = writerFunc(func() { j.file("go", "") })
		j.expect(0, outputCut, "left running")
	},
	"a leftover that may have more to write": func(j *job) {
		j.launch("-nl", "2", "--oversubscribe", "sh", "-c", `[ $GOLAUNCH_LOCALE_ID = 0 ] && exit; sleep 600 & until [ $(cat /proc/$!/comm) = sleep ]; do :; done`).expect(0, "[WARN]", "sleep", "output open")
	},
	"an output file that is slow to open": func(j *job) {
		release := slowToOpen(j, "--node-timeout", "1s")
		time.Sleep(3 * time.Second)
		release()
		j.expect(0)
		if got := must(os.ReadFile(j.dir + "/locale-3.out"))(j.t); string(got) != "3\n" {
			j.t.Errorf("locale 3 wrote %q", got)
		}
	},
	"TERM while an output file is slow to open": func(j *job) {
		defer slowToOpen(j)()
		j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
	},
}

func TestSlowReaders(t *testing.T) {
	t.Parallel()
	runTable(t, here, slowReaders)
}

func TestRemoteSlowReaders(t *testing.T) {
	t.Parallel()
	remoteBeds(t, func(t *testing.T, b bed) { runTable(t, b, slowReaders) })
}

// writerFunc discards what is written, and runs at each write.
type writerFunc func()

func (f writerFunc) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

// fill fills a new pipe. It widens it first, so that golaunch cannot make more room.
func fill(t testing.TB, pipe *os.File) {
	_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 1<<20)
	size := must(unix.FcntlInt(pipe.Fd(), unix.F_GETPIPE_SZ, 0))(t)
	must(pipe.Write(make([]byte, size)))(t)
}

// readLate reads all that a job with a stalled reader writes.
func readLate(j *job, reader *os.File) string {
	check(j.t, j.cmd.Stdout.(*os.File).Close())
	check(j.t, reader.SetReadDeadline(time.Now().Add(patience)))
	return string(must(io.ReadAll(reader))(j.t))
}

func expectCount(j *job, output string, lines int) {
	j.t.Helper()
	if got := strings.Count(output, "\n"); got != lines {
		j.t.Errorf("%d of %d lines arrived; stderr: %s", got, lines, &j.stderr)
	}
}

// teeBehindAStalledReader runs a locale that exits while its tee still has lines.
func teeBehindAStalledReader(j *job, code int) *job {
	const lines = 1000000 // more than fits on the way
	testenv.Need(j.t, "bash")
	script := fmt.Sprintf(`exec > >({ seq %d; cat; } | tee /dev/null); echo last; : > $D/written; exit %d`, lines, code)
	reader := j.launch("-q", "-nl", "1", "bash", "-c", script).stall()
	j.start().untilFiles("written", 1)
	time.Sleep(time.Second) // far past the time that an idle leftover gets
	expectCount(j, readLate(j, reader), lines+1)
	return j
}

// slowToOpen starts a job, and returns once it is held in opening an output file.
// The kernel keeps it there for as long as this process has a lease on the file.
func slowToOpen(j *job, flags ...string) (release func()) {
	file := must(os.Open(j.file("locale-2.out", "")))(j.t)
	must(unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK))(j.t)
	j.shell(`echo $ID`, append(flags, "--output-dir", filepath.Dir(file.Name()))...).start()
	j.until("the launcher waits for the file", func() bool { return must(unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0))(j.t) == unix.F_UNLCK })
	return func() { check(j.t, file.Close()) }
}
