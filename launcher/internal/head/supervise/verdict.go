package supervise

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// This file is the policy for the end of a job. The first cause in the last
// attempt gives the exit code. Whatever the clean-up then brings about is not
// reported, but lost output always is.

// reportDelay lets a failed locale's last output come before the message.
const reportDelay = 200 * time.Millisecond

type verdict struct {
	cause       error // nil while all is well
	restartable bool  // the cause is one that a restart may cure
	// interrupted says that the user or the time limit wants the job gone, so
	// that it will not wait for a stalled reader.
	interrupted    bool
	interrupts     int // SIGINTs
	outputCut      bool
	toldOfLostNode bool     // one line is enough when many go together
	reports        []Report // not yet printed
}

// Outcome is how a job has ended.
type Outcome struct {
	Cause     error // nil if every locale exited 0
	OutputCut bool  // some output may not have reached its destination
	Attempts  int
	Hosts     []string
	Locales   []Locale // of the last attempt
}

// Code is the job's exit code.
func (o *Outcome) Code() int { return exit.Code(o.Cause) }

// Outcome is the verdict so far. From FlushMessages on, only a failure of stderr
// or a signal can change it.
func (j *Job) Outcome() Outcome {
	outcome := Outcome{Cause: j.verdict.cause, OutputCut: j.verdict.outputCut, Hosts: j.config.Hosts, Locales: j.attempt.locales}
	if j.attempt.locales != nil {
		outcome.Attempts = j.attempt.number + 1
	}
	return outcome
}

func (j *Job) willRestart() bool {
	return j.verdict.restartable && j.attempt.number < j.config.MaxRestarts
}

// isEnding reports whether a cause is already bringing the job to its end.
func (j *Job) isEnding() bool {
	return j.phase > running && j.verdict.cause != nil && !j.willRestart()
}

// blame records a cause that no restart can cure. It takes the place of one
// that would have led to a restart.
func (j *Job) blame(cause error) {
	if j.isEnding() {
		return
	}
	if j.verdict.cause == nil || j.willRestart() {
		j.verdict.cause = cause
	}
	j.verdict.restartable = false
	j.note(cause.Error(), wire.NoLocale)
}

// fail ends the job for good.
func (j *Job) fail(cause error) {
	j.blame(cause)
	j.endAttempt()
}

// failAloud is fail for damage that must be told even if another cause came first.
func (j *Job) failAloud(cause *exit.Error) {
	if j.isEnding() {
		j.note(cause.Text, wire.NoLocale)
	}
	if j.fail(cause); exit.Code(j.verdict.cause) == 0 {
		j.verdict.cause = cause // an abort with 0 must not hide it
	}
}

// blameAttempt records a failure of the locales, which a restart may cure. A
// program that cannot be run stays so, and an abort with 0 is no failure.
func (j *Job) blameAttempt(cause *exit.Error, locale int) {
	if j.verdict.cause == nil {
		j.verdict.cause = cause
		j.verdict.restartable = cause.Code != 0 && cause.Code != exit.CannotRun && cause.Code != exit.NotFound
	}
	j.note(cause.Text, locale)
}

func (j *Job) failAttempt(cause *exit.Error, locale int) {
	if j.phase == running {
		j.blameAttempt(cause, locale)
		j.endAttempt()
	}
}

func (j *Job) judgeExit(m *wire.Exited) {
	if code, how := exit.Describe(m.Status); code != 0 {
		j.blameAttempt(exit.Errorf(code, "%s %s", j.describeLocale(m.Locale), how), m.Locale)
		if !j.config.KeepGoing {
			j.endAttempt()
			return
		}
	}
	if m.Unfinalized && j.attempt.unfinalized == nil {
		j.attempt.unfinalized = m
		j.do(SetTimer{finalizeTimer, j.config.Grace})
	}
	j.checkFences()
}

// finalizeIsOverdue ends ranks that may wait for ever for one that has gone.
func (j *Job) finalizeIsOverdue() {
	if rank := j.attempt.unfinalized; rank != nil {
		j.failAttempt(exit.Errorf(exit.Stranded, "%s exited without finalizing MPI, and others still run after %v; call MPI_Finalize on every rank, or raise --grace",
			j.describeLocale(rank.Locale), j.config.Grace), rank.Locale)
	}
}

func (j *Job) checkFences() {
	if j.phase != running {
		return
	}
	if id, found := j.attempt.hub.Absentee(); found {
		j.failAttempt(exit.Errorf(exit.Stranded, "%s has exited, but others wait for it in a barrier; every locale must make the same collective calls", j.describeLocale(id)), id)
	}
}

func (j *Job) agentFailed(node int, m *wire.Failure) {
	if m.Locale < 0 || m.Locale >= len(j.attempt.locales) {
		j.nodeFailed(node, exit.Errorf(m.Code, "host %s: %s", j.host(node), m.Text))
		return
	}
	j.failAttempt(exit.Errorf(m.Code, "%s: %s", j.describeLocale(m.Locale), m.Text), m.Locale)
}

// agentSignalled is how scancel shows, if it reaches a node first.
func (j *Job) agentSignalled(node int, signal syscall.Signal) {
	code := exit.Broken
	if j.config.UnderScheduler {
		code = exit.BySignal(signal)
	}
	j.nodeFailed(node, exit.Errorf(code, "the agent on %s received %s; ending the job", j.host(node), exit.SignalName(signal)))
}

// timeIsUp spares a job whose locales have finished, and that only waits for
// its output to be read.
func (j *Job) timeIsUp() {
	if j.attempt.running == 0 && !j.willRestart() {
		return
	}
	j.blame(exit.Errorf(exit.TimeLimit, "the time limit of %v is reached; ending the job", j.config.TimeLimit))
	j.verdict.interrupted = true
	if j.phase == ending {
		j.terminate(&wire.Terminate{Grace: j.config.Grace})
	}
	j.inspectThenEnd()
}

func (j *Job) armHangTimer() {
	if j.config.HangTimeout > 0 && j.phase == running {
		j.do(SetTimer{hangTimer, j.config.HangTimeout})
	}
}

func (j *Job) silenceMeasured(silence time.Duration) {
	switch {
	case j.phase != running || j.suspended || j.nodes.paused > 0:
		// Resuming arms the timer again.
	case silence < j.config.HangTimeout:
		j.do(SetTimer{hangTimer, j.config.HangTimeout - silence})
	default:
		j.blameAttempt(exit.Errorf(exit.TimeLimit, "no locale has written anything for %v, the hang timeout", j.config.HangTimeout), wire.NoLocale)
		j.inspectThenEnd()
	}
}

func (j *Job) inspectThenEnd() {
	if j.phase == running {
		j.phase = inspecting
		j.report()
		j.do(Inspect{})
	}
}

func (j *Job) signalled(signal syscall.Signal) {
	switch signal {
	case syscall.SIGUSR1, syscall.SIGUSR2:
		j.broadcast(&wire.Forward{Signal: signal})
	case syscall.SIGTSTP:
		j.suspended = true
		j.broadcast(&wire.Suspend{})
		j.do(StopLauncher{})
	case syscall.SIGCONT:
		j.suspended = false
		j.broadcast(&wire.Resume{})
		j.armHangTimer()
	default:
		// An INT hurries an end that is under way, whatever began it.
		hurry := signal == syscall.SIGINT && j.isEnding()
		j.interrupt(exit.Errorf(exit.BySignal(signal), "received %s; ending the job", exit.SignalName(signal)), hurry)
		if signal == syscall.SIGINT {
			j.countInterrupt()
		}
	}
}

func (j *Job) cancelled(err error) {
	j.interrupt(fmt.Errorf("%w: %w", exit.Errorf(exit.BySignal(syscall.SIGTERM), "the job was cancelled"), err), false)
}

func (j *Job) interrupt(cause error, hurry bool) {
	j.blame(cause)
	j.verdict.interrupted = true
	j.phase = max(j.phase, ending)
	if hurry {
		j.terminate(&wire.Terminate{})
	} else {
		j.terminate(&wire.Terminate{Grace: j.config.Grace})
	}
}

func (j *Job) outputFailed(err error) {
	j.verdict.outputCut = true
	if errors.Is(err, syscall.EPIPE) {
		j.fail(exit.Errorf(exit.BySignal(syscall.SIGPIPE), "%v: its reader has closed it; ending the job", err))
		return
	}
	j.failAloud(exit.Errorf(exit.Broken, "output is lost: %v", err))
}

func (j *Job) leftoverWasCut(node int) {
	j.verdict.outputCut = true
	j.note(fmt.Sprintf("output was cut on %s: a process that a locale left running was ended while it still wrote; have the locale wait for it", j.host(node)), wire.NoLocale)
}

func (j *Job) note(text string, locale int) {
	if j.verdict.reports = append(j.verdict.reports, Report{Text: text, Locale: locale}); len(j.verdict.reports) == 1 {
		j.do(SetTimer{reportTimer, reportDelay})
	}
}

func (j *Job) report() {
	if j.phase < concluding {
		for _, report := range j.verdict.reports {
			j.do(report)
		}
	}
	j.verdict.reports = nil
}
