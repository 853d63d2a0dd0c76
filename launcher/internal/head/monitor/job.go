// Package monitor joins inspections, the summary and the interactive terminal to
// a job. It talks to each node's observer in [wire.Monitor] messages.
package monitor

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/golaunch/golaunch/launcher/internal/head/console"
	"github.com/golaunch/golaunch/launcher/internal/head/control"
	"github.com/golaunch/golaunch/launcher/internal/head/output"
	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/partition"
)

// Job monitors one job, through all of its attempts. Any goroutine may use it.
type Job struct {
	*spec.Monitoring
	stdin       io.Reader
	log         hclog.Logger
	stopServing func()

	mu          sync.Mutex
	layout      *layout  // nil until Open
	attempt     *attempt // nil until Begin
	attempts    int
	inspections map[int]*gathering // under way, by serial
	serial      int
}

// layout is what is settled once the job has been planned.
type layout struct {
	hosts       []string
	plan        *partition.Plan
	output      *output.Output
	summaryFile *os.File
}

// attempt is what the nodes have told of one attempt.
type attempt struct {
	send        func(node int, messages ...wire.Message)
	usages      map[int]*wire.Usage
	postmortems map[int]*wire.Postmortem
	console     *console.Console // nil unless a locale is interactive
	repeats     int              // of failed locales' last words
	blamed      *wire.Postmortem // the earliest traceback that has been reported
	ended       bool
}

// NewJob makes the job known to --ps. It does no I/O itself. With an
// interactive locale, stdin must be an *os.File.
func NewJob(settings *spec.Monitoring, stdin io.Reader, log hclog.Logger) *Job {
	j := &Job{Monitoring: settings, stdin: stdin, log: log, inspections: map[int]*gathering{}}
	j.stopServing = control.Serve(j, func(err error) {
		log.Warn(fmt.Sprintf("--ps and --inspect will not find this job: %v", err))
	})
	return j
}

// Open creates the planned job's files, and returns its output. It may block.
func (j *Job) Open(hosts []string, plan *partition.Plan, options output.Options) (_ *output.Output, err error) {
	l := &layout{hosts: hosts, plan: plan}
	if l.summaryFile, err = j.createSummaryFile(); err != nil {
		return nil, err
	}
	// Asking to see some output is asking for it on the terminal.
	options.Tee, options.Timestamp, options.Interactive = j.Tee || j.Shown() != nil, j.Timestamp, j.Interactive
	options.Shown = j.Shown()
	if l.output, err = output.Open(options); err != nil {
		_ = l.summaryFile.Close()
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.layout = l
	return l.output, nil
}

// Begin starts an attempt, and returns what each node's Start must carry. send
// must not block.
func (j *Job) Begin(send func(node int, messages ...wire.Message)) wire.Monitoring {
	j.closeConsole()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.repeatEarlierTraceback()
	j.attempt = &attempt{send: send, usages: map[int]*wire.Usage{}, postmortems: map[int]*wire.Postmortem{}}
	j.attempts++
	j.layout.output.ForgetLastLines()
	monitoring := wire.Monitoring{Summary: j.WantsSummary()}
	if j.Interactive != nil {
		node := j.layout.nodeOf(*j.Interactive)
		console := console.New(j.stdin.(*os.File),
			func(messages ...wire.Message) { send(node, messages...) },
			func(err error) { j.log.Warn("--interactive: " + err.Error()) })
		j.attempt.console = console
		monitoring.Interactive, monitoring.InteractiveLocale, monitoring.Typed, monitoring.Size = true, *j.Interactive, console.Typed(), console.Size()
	}
	return monitoring
}

func (l *layout) nodeOf(locale int) int {
	return slices.IndexFunc(l.plan.Nodes, func(node partition.NodePlan) bool { return slices.Contains(node.IDs, locale) })
}

// Handle takes a node's message. It must see the message before supervision
// sees any later one.
func (j *Job) Handle(node int, m wire.Monitor) {
	if console := j.console(); console != nil && j.handleTerminal(console, m) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.attempt == nil {
		return
	}
	switch m := m.(type) {
	case *wire.Usages:
		for _, usage := range m.Locales {
			j.attempt.usages[usage.Locale] = &usage
		}
	case *wire.Postmortem:
		j.attempt.postmortems[m.Locale] = m
	case *wire.States:
		j.inspections[m.Serial].deliver(node, m)
	case *wire.Stacks:
		j.inspections[m.Serial].deliver(node, m)
	}
}

func (j *Job) handleTerminal(console *console.Console, m wire.Monitor) (handled bool) {
	switch m := m.(type) {
	case *wire.TerminalOpened:
		// Taking the terminal may stop the launcher, or start a process.
		go console.Attach()
	case *wire.TerminalClosed:
		console.Close()
	case *wire.TerminalCredit:
		console.InputTaken()
	case *wire.TerminalOutput:
		j.layout.output.Put(&wire.Chunk{Stream: wire.Stdout, Locale: *j.Interactive, Data: []byte(m.Data)}, console)
	default:
		return false
	}
	return true
}

func (j *Job) console() *console.Console {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.attempt == nil {
		return nil
	}
	return j.attempt.console
}

func (j *Job) closeConsole() {
	if console := j.console(); console != nil {
		console.Close()
	}
}

// LocalesEnded says that no further attempt will run, and restores the user's terminal.
func (j *Job) LocalesEnded() {
	j.closeConsole()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.repeatEarlierTraceback(); j.attempt != nil {
		j.attempt.ended = true
	}
}

// Suspend gives the user's terminal back before the launcher stops.
func (j *Job) Suspend() {
	if console := j.console(); console != nil {
		console.Suspend()
	}
}

// Resume undoes Suspend.
func (j *Job) Resume() {
	if console := j.console(); console != nil {
		console.Resume()
	}
}

// Close restores the user's terminal, and takes the job out of --ps.
func (j *Job) Close() {
	j.closeConsole()
	j.stopServing()
}
