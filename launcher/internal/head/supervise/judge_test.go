package supervise

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// judge works out from a job's events, by the manual's rules, what its exit code
// must be. It sees none of the job's state.
type judge struct {
	config Config
	nodeOf []int

	code        int
	hasCause    bool
	curable     bool // a restart may follow the cause
	ending      bool // later failures of this attempt's locales are the clean-up's doing
	interrupted bool

	attempts      int
	planned, over bool
	earlyFailure  *int // of an agent, while an early plan is still being made
	stopped       bool
	nodes         []judgedNode
	exits         map[int]*wire.Exited
	inBarrier     map[int]bool
	unfinalized   bool
	toldOfLoss    bool
	problem       error
}

type judgedNode struct {
	connected, working, quiet, lost, paused bool
	silentTicks                             int
	fault                                   *int
}

func newJudge(config Config, nodeOf []int) *judge {
	return &judge{config: config, nodeOf: nodeOf, nodes: make([]judgedNode, len(config.Hosts))}
}

func (j *judge) restartIsDue() bool { return j.curable && j.attempts <= j.config.MaxRestarts }

// fatal is a cause that no restart follows.
func (j *judge) fatal(code int) {
	if !j.hasCause || j.restartIsDue() {
		j.code, j.hasCause = code, true
	}
	j.curable, j.ending = false, true
}

// failure is a cause that lies with the locales.
func (j *judge) failure(code int, endsTheRest bool) {
	if j.ending {
		return
	}
	if !j.hasCause {
		j.code, j.hasCause, j.curable = code, true, code != 0 && code != exit.NotFound
	}
	j.ending = endsTheRest
}

func (j *judge) localesRun() bool {
	for id, node := range j.nodeOf {
		if n := j.nodes[node]; j.exits[id] == nil && n.working && !n.quiet && !j.over {
			return true
		}
	}
	return false
}

func (j *judge) see(event Event) {
	switch e := event.(type) {
	case Connected:
		j.nodes[e.Node].connected, j.nodes[e.Node].silentTicks = !j.ending, 0
	case Unreachable:
		if !j.over {
			j.fatal(exit.Broken)
		}
	case Planned:
		j.seePlan(e)
	case Received:
		if !j.nodes[e.Node].lost && !j.over {
			j.seeMessage(e.Node, e.Message)
		}
	case Disconnected:
		j.lose(e.Node)
	case Tick:
		j.seeTick(e.Heard)
	case Signalled:
		if e.Signal == syscall.SIGINT || e.Signal == syscall.SIGTERM {
			j.interrupted = true
			j.fatal(exit.BySignal(e.Signal))
		} else if e.Signal != syscall.SIGUSR1 {
			j.stopped = e.Signal == syscall.SIGTSTP
		}
	case Cancelled:
		j.interrupted = true
		j.fatal(exit.BySignal(syscall.SIGTERM))
	case OutputFailed:
		if errors.Is(e.Err, syscall.EPIPE) {
			j.fatal(exit.BySignal(syscall.SIGPIPE))
		} else if j.fatal(exit.Broken); j.code == 0 {
			j.code = exit.Broken
		}
	case TimerFired:
		if e.Timer == timeLimitTimer && (j.localesRun() || j.restartIsDue()) {
			j.interrupted = true
			j.fatal(exit.TimeLimit)
		} else if e.Timer == finalizeTimer && j.unfinalized && j.localesRun() {
			j.failure(exit.Stranded, true)
		}
	case SilenceMeasured:
		paused := slices.ContainsFunc(j.nodes, func(n judgedNode) bool { return n.paused && !n.lost })
		if e.For >= j.config.HangTimeout && j.localesRun() && !j.stopped && !paused {
			j.failure(exit.TimeLimit, true)
		}
	}
	j.ending = j.ending || j.attempts > 0 && !j.localesRun()
}

func (j *judge) seePlan(e Planned) {
	switch j.planned = true; {
	case j.ending:
	case e.Err != nil:
		j.fatal(exit.Usage)
	case j.earlyFailure != nil:
		j.fatal(*j.earlyFailure)
	}
}

func (j *judge) seeMessage(node int, message wire.Message) {
	switch m := message.(type) {
	case *wire.Exited:
		j.exits[m.Locale] = m
		if code, _ := exit.Describe(m.Status); code != 0 {
			j.failure(code, !j.config.KeepGoing)
		}
		j.unfinalized = j.unfinalized || m.Unfinalized
	case *wire.Arrive:
		for _, id := range m.Locales {
			j.inBarrier[id] = true
		}
	case *wire.Failure:
		if m.Locale == wire.NoLocale {
			j.nodeFault(node, m.Code)
		} else {
			j.failure(m.Code, true)
		}
	case *wire.Signalled:
		if j.config.UnderScheduler {
			j.nodeFault(node, exit.BySignal(m.Signal))
		} else {
			j.nodeFault(node, exit.Broken)
		}
	case *wire.Paused:
		j.nodes[node].paused = m.Stopped
	case *wire.Quiet:
		j.nodes[node].quiet = true
	case *wire.Done:
		j.nodes[node].working = false
	}
	for id := range j.exits {
		if len(j.inBarrier) > 0 && !j.inBarrier[id] {
			j.failure(exit.Stranded, true)
		}
	}
}

func (j *judge) nodeFault(node, code int) {
	n := &j.nodes[node]
	if n.fault == nil {
		n.fault = &code
	}
	switch {
	case j.config.PlanEarly && !j.planned && !j.ending:
		j.earlyFailure = n.fault
	case n.working || j.attempts == 0 && !j.ending:
		j.fatal(code)
	}
}

func (j *judge) lose(node int) {
	if n := &j.nodes[node]; !n.lost && !j.over {
		j.nodeFault(node, exit.Broken)
		n.lost, n.working = true, false
	}
}

func (j *judge) seeTick(heard []bool) {
	someConnected := slices.ContainsFunc(j.nodes, func(n judgedNode) bool { return n.connected })
	for node := range j.nodes {
		switch n := &j.nodes[node]; {
		case j.over:
		case n.connected && heard[node]:
			n.silentTicks = 0
		case n.connected:
			if n.silentTicks++; n.silentTicks == j.config.SilentTicks {
				j.lose(node)
			}
		case j.config.UnderScheduler && someConnected:
			if n.silentTicks++; n.silentTicks == stragglerTimeouts*j.config.SilentTicks {
				j.fatal(exit.Broken)
			}
		}
	}
}

func (j *judge) seeEffect(effect Effect) {
	switch e := effect.(type) {
	case Start:
		if j.attempts > 0 && !j.restartIsDue() || j.attempts == 0 && j.hasCause || e.Attempt != j.attempts {
			j.problem = fmt.Errorf("attempt %d should not start", e.Attempt)
		}
		j.attempts++
		j.code, j.hasCause, j.curable, j.ending, j.unfinalized = 0, false, false, false, false
		j.exits, j.inBarrier = map[int]*wire.Exited{}, map[int]bool{}
		for node := range j.nodes {
			j.nodes[node].working, j.nodes[node].quiet = true, false
		}
	case FlushStreams:
		j.over = true
		for _, n := range j.nodes {
			if n.fault != nil && j.restartIsDue() {
				j.fatal(*n.fault)
			}
		}
		if j.restartIsDue() {
			j.problem = errors.New("the job ends though a restart is due")
		}
	case Report:
		for _, words := range []string{"cut", "lost", "silent", "the agent on", "host "} {
			j.toldOfLoss = j.toldOfLoss || strings.Contains(e.Text, words)
		}
	}
}

func (j *judge) check(outcome Outcome) error {
	if outcome.Code() != j.code || outcome.Attempts != j.attempts {
		return fmt.Errorf("attempt %d ends with code %d; want attempt %d and code %d; its cause: %w", outcome.Attempts, outcome.Code(), j.attempts, j.code, outcome.Cause)
	}
	for id, locale := range outcome.Locales {
		if locale.State == Running || locale.Exit != j.exits[id] || outcome.Cause == nil && locale.State != Exited {
			return fmt.Errorf("locale %d is forgotten: its record is %+v, and its exit %v", id, locale, j.exits[id])
		}
	}
	return j.problem
}
