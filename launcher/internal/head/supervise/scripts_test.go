package supervise

import (
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// script feeds a job of two nodes, with a locale on each, one event at a time.
type script struct {
	*testing.T
	job *Job
}

func newScript(t *testing.T, config Config) script {
	config.Hosts, config.HostsKnown, config.SilentTicks, config.NodeTimeout = []string{"a", "b"}, true, 3, 3*time.Second
	s := script{t, New(config)}
	s.job.Step(Begin{})
	return s
}

// started returns a script whose locales run.
func started(t *testing.T, config Config) script {
	s := newScript(t, config)
	for node, host := range s.job.config.Hosts {
		s.step(Connected{node}, "Prepare")
		s.job.Step(Received{node, &wire.Ready{Host: host}})
	}
	s.step(Planned{NodeOf: []int{0, 1}}, "Start{Attempt:0")
	return s
}

// step checks the effects, other than timers, by a phrase from each.
func (s script) step(event Event, want ...string) {
	s.Helper()
	var got []string
	for _, effect := range s.job.Step(event) {
		if _, isTimer := effect.(SetTimer); !isTimer {
			got = append(got, describe(effect))
		}
	}
	if !slices.EqualFunc(got, want, strings.Contains) {
		s.Fatalf("%s gives %q, want %q", describe(event), got, want)
	}
}

func (s script) exit(locale, code int, want ...string) {
	s.Helper()
	s.step(Received{locale, &wire.Exited{Locale: locale, Status: exitStatus(code)}}, want...)
}

func (s script) done(node int, want ...string) {
	s.Helper()
	s.step(Received{node, &wire.Quiet{}})
	s.step(Received{node, &wire.Done{}}, want...)
}

func (s script) expectCode(want int) {
	s.Helper()
	if outcome := s.job.Outcome(); outcome.Code() != want {
		s.Errorf("the code is %d (%v), want %d", outcome.Code(), outcome.Cause, want)
	}
}

func TestTheWaitForALateSlurmNodeIsNotSilence(t *testing.T) {
	s := newScript(t, Config{UnderScheduler: true})
	s.step(Connected{0}, "Prepare")
	for range 5 {
		s.step(Tick{[]bool{true, false}})
	}
	s.step(Connected{1}, "Prepare")
	s.step(Tick{[]bool{true, false}})
	s.step(Tick{[]bool{true, false}})
	s.step(Tick{[]bool{true, false}}, "CloseTransport{Clean:false}", "FlushStreams")
	s.step(StreamsFlushed{}, "host b has been silent", "FlushMessages")
}

func TestAnAbortsCodeOutlastsTheExitsThatFollow(t *testing.T) {
	s := started(t, Config{})
	s.step(Received{1, &wire.Failure{Locale: 1, Code: 42, Text: "aborted"}}, "to [0 1]: *wire.Terminate")
	s.exit(1, 1)
	s.exit(0, 9)
	s.expectCode(42)
}

func TestKeepGoingEndsWithTheFirstFailuresCode(t *testing.T) {
	s := started(t, Config{KeepGoing: true})
	s.exit(0, 3)
	s.step(Received{1, &wire.Failure{Locale: 1, Code: 0, Text: "aborted"}}, "Terminate")
	s.expectCode(3)

	s = started(t, Config{KeepGoing: true, TimeLimit: time.Second})
	s.exit(0, 7)
	s.step(TimerFired{timeLimitTimer}, "exited with code 7", "time limit", "Inspect")
	s.step(Inspected{}, "Terminate")
	s.expectCode(7)
}

func TestTheTimeLimitSparesFinishedLocalesOutput(t *testing.T) {
	s := started(t, Config{TimeLimit: time.Second})
	s.exit(0, 0)
	s.exit(1, 0, "Linger:true")
	if effects := s.job.Step(TimerFired{timeLimitTimer}); len(effects) > 0 {
		t.Errorf("the limit gives %v", effects)
	}
	s.expectCode(0)
}

func TestABadRequestWinsOverAMissingProgram(t *testing.T) {
	s := newScript(t, Config{PlanEarly: true})
	s.step(Connected{0}, "Prepare")
	s.step(Received{0, &wire.Failure{Locale: wire.NoLocale, Code: exit.NotFound}})
	s.step(Planned{Err: errors.New("too many cores")}, "CloseTransport", "FlushStreams")
	s.expectCode(exit.Usage)
}

func TestARestartWaitsForEveryNode(t *testing.T) {
	s := started(t, Config{MaxRestarts: 1})
	s.exit(0, 3, "Terminate")
	s.done(0)
	s.exit(1, 143)
	s.done(1, "EndAttempt", "locale 0 on a exited with code 3", "restart 1 of 1", "Start{Attempt:1 Last:true}")
	s.expectCode(0)
}

func TestWhatRulesOutARestart(t *testing.T) {
	for code, event := range map[int]Event{
		143:            Signalled{syscall.SIGTERM},
		exit.TimeLimit: TimerFired{timeLimitTimer},
		exit.Broken:    Disconnected{0, io.EOF},
	} {
		s := started(t, Config{MaxRestarts: 1, TimeLimit: time.Second})
		s.exit(0, 3, "Terminate")
		s.done(0)
		s.job.Step(event)
		s.exit(1, 143)
		s.done(1, "CloseTransport", "FlushStreams")
		s.expectCode(code)
	}
}

func TestLosingANodeThatHasFinishedHarmsNothing(t *testing.T) {
	s := started(t, Config{})
	s.exit(0, 0)
	s.done(0)
	s.step(Disconnected{0, io.EOF})
	s.exit(1, 0, "to [1]: *wire.Terminate")
	s.done(1, "CloseTransport", "FlushStreams")
	s.expectCode(0)
}

func TestAStoppedJobIsNotHung(t *testing.T) {
	s := started(t, Config{HangTimeout: time.Second})
	s.step(Signalled{syscall.SIGTSTP}, "Suspend", "StopLauncher")
	s.step(SilenceMeasured{time.Minute})
	s.step(Signalled{syscall.SIGCONT}, "Resume")
	s.step(SilenceMeasured{time.Second}, "hang timeout", "Inspect")
	s.expectCode(exit.TimeLimit)
}

func TestAnAgentCannotForgetALocale(t *testing.T) {
	s := started(t, Config{})
	s.step(Received{0, &wire.Quiet{}}, "to [1]: *wire.Terminate")
	s.expectCode(exit.Broken)
}

func TestASecondInterruptDoesNotWaitForAStuckNode(t *testing.T) {
	s := started(t, Config{Grace: time.Hour})
	s.step(Signalled{syscall.SIGINT}, "Grace:1h")
	s.step(Signalled{syscall.SIGINT}, "Grace:0s")
	s.exit(0, 137)
	s.done(0)
	s.step(TimerFired{giveUpTimer}, "CloseTransport{Clean:false}", "FlushStreams", "HurryTransport")
	s.step(StreamsFlushed{}, "received SIGINT", "gave up waiting for the processes on b", "FlushMessages")
	if state := s.job.Outcome().Locales[1].State; state != Lost {
		t.Errorf("locale 1's state is %d", state)
	}
}
