package launcher

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/golaunch/golaunch/launcher/internal/exit"
)

// slowStart is how long a step may take before the user is told of it.
const slowStart = 2 * time.Second

// logger writes diagnostics to stderr: directly at first, and through the
// job's output once locales write there too.
type logger struct {
	hclog.Logger

	mu  sync.Mutex
	out io.Writer
}

func (j *Job) newLog() *logger {
	level := hclog.Warn
	if j.Verbose {
		level = hclog.Debug
	} else if j.Quiet {
		level = hclog.Error
	}
	l := &logger{out: os.Stderr}
	l.Logger = hclog.New(&hclog.LoggerOptions{Name: "golaunch", Level: level, Output: l, DisableTime: true})
	return l
}

// Write takes one entry. A newline that came in with a user's text is escaped,
// so that an entry is always one line.
func (l *logger) Write(entry []byte) (int, error) {
	line := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(strings.TrimSuffix(string(entry), "\n"))
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := io.WriteString(l.out, line+"\n")
	return len(entry), err
}

func (l *logger) redirect(out io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out = out
}

func (l *logger) warnAll(warnings []string) {
	for _, warning := range warnings {
		l.Warn(warning)
	}
}

// conclude reports an action's error, if any, and returns its exit code.
func (l *logger) conclude(err error) int {
	if err != nil {
		l.Error(err.Error())
	}
	return exit.Code(err)
}

// Refuse reports a mistake in the job's description, and returns the exit code
// for one.
func (j *Job) Refuse(err error) int { return j.newLog().conclude(err) }
