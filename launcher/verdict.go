package launcher

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// This file is the policy for the end of a job. The first cause that ends it
// gives the exit code and the message; whatever the clean-up then brings about
// is not reported.

const (
	// reportDelay lets a failed locale's last output come before the message.
	reportDelay = 200 * time.Millisecond
	// linger lets a finished job's leftovers, such as a tee, end by themselves.
	linger = 100 * time.Millisecond
	// readerPatience is how long an interrupted job waits for its output to be read.
	readerPatience = 2 * time.Second
)

type verdict struct {
	code    int
	decided bool // a cause has ended the job
	ending  bool // the agents have been told to end

	reports    []string
	reportsDue <-chan time.Time

	interrupted bool // by a signal or the time limit
	interrupts  int  // SIGINTs
	giveUp      <-chan time.Time
	abandoned   bool
}

// end has the agents end whatever is still running.
func (s *session) end(delay time.Duration) {
	s.ending = true
	s.broadcast(wire.Encode(&wire.Terminate{Delay: delay, Grace: s.job.Grace}))
}

// fail ends the job for a cause, unless another came first.
func (s *session) fail(cause error) {
	if s.decided {
		return
	}
	s.decided, s.code = true, exit.Code(cause)
	s.note(cause.Error())
	s.end(0)
}

// interrupt is fail for a cause that will not wait for a stalled reader.
func (s *session) interrupt(cause error) {
	s.interrupted = true
	s.fail(cause)
}

func (s *session) timeIsUp() {
	s.interrupt(exit.Errorf(exit.TimeLimit, "the time limit of %v is reached; ending the job", s.job.TimeLimit))
}

func (s *session) limitPatience() {
	if s.interrupted && s.busy == 0 && s.giveUp == nil {
		s.giveUp = time.After(readerPatience)
	}
}

func (s *session) note(failure string) {
	s.reports = append(s.reports, failure)
	if s.reportsDue == nil {
		s.reportsDue = time.After(reportDelay)
	}
}

func (s *session) report() {
	for _, failure := range s.reports {
		s.log.Error(failure)
	}
	s.reports, s.reportsDue = nil, nil
}

func (s *session) localeExited(host string, m *wire.Exited) {
	s.exited++
	if code, how := exit.Describe(m.Status); code != 0 && !s.decided {
		failure := exit.Errorf(code, "locale %d on %s %s", m.Locale, host, how)
		if !s.job.KeepGoing {
			s.fail(failure)
			return
		}
		if s.note(failure.Text); s.code == 0 {
			s.code = code
		}
	}
	s.barrier.Exit(m.Locale)
	s.checkBarrier()
	if s.exited == s.layout.plan.Locales && !s.ending {
		s.end(linger)
	}
}

func (s *session) agentFailed(host string, m *wire.Failure) {
	if m.Locale == wire.NoLocale {
		s.fail(exit.Errorf(m.Code, "host %s: %s", host, m.Text))
	} else {
		s.fail(exit.Errorf(m.Code, "locale %d on %s: %s", m.Locale, host, m.Text))
	}
}

// agentSignalled is how scancel shows, if it reaches a node first.
func (s *session) agentSignalled(host string, signal syscall.Signal) {
	code := exit.Broken
	if s.site.method == Slurm {
		code = exit.BySignal(signal)
	}
	s.fail(exit.Errorf(code, "the agent on %s received %s; ending the job", host, exit.SignalName(signal)))
}

func (s *session) outputFailed(err error) {
	if errors.Is(err, syscall.EPIPE) {
		s.fail(exit.Errorf(exit.BySignal(syscall.SIGPIPE), "%v: its reader has closed it; ending the job", err))
		return
	}
	failure := exit.Errorf(exit.Broken, "output is lost: %v", err)
	if s.decided {
		s.note(failure.Text)
	}
	s.fail(failure)
}

func (s *session) signalled(signal syscall.Signal) {
	switch signal {
	case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGCONT:
		s.broadcast(wire.Encode(&wire.Signal{Signal: signal}))
		return
	case syscall.SIGTSTP:
		s.suspend()
		return
	}
	if signal == syscall.SIGINT {
		s.interrupts++
	}
	// An INT hurries an end that is under way, whatever began it.
	if signal == syscall.SIGINT && s.decided {
		s.broadcast(wire.Encode(&wire.Terminate{}))
	}
	if s.interrupts > 1 {
		s.giveUp = time.After(time.Second)
	}
	s.interrupt(exit.Errorf(exit.BySignal(signal), "received %s; ending the job", exit.SignalName(signal)))
}

// suspend stops the locales and then the launcher. CONT resumes both.
func (s *session) suspend() {
	s.broadcast(wire.Encode(&wire.Signal{Signal: syscall.SIGTSTP}))
	deadline := time.Now().Add(time.Second)
	for i := range s.nodes {
		if conn := s.nodes[i].conn; conn != nil {
			select {
			case <-conn.Flushed():
			case <-time.After(time.Until(deadline)):
			}
		}
	}
	// A signal that came meanwhile may be the CONT, which a stop would outlast.
	if len(s.signals) == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	} else {
		s.broadcast(wire.Encode(&wire.Signal{Signal: syscall.SIGCONT}))
	}
}
