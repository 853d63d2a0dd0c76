package supervise

import (
	"fmt"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
)

// oneJob is the policy of a plain launch: one run on all partitions, and after a
// failure another, as often as restarts are allowed.
type oneJob struct {
	*Supervisor
	attempts int  // so far
	current  *run // also once it is over
}

func (j *oneJob) mayStartMore() bool { return j.attempts == 0 || j.verdict.provisional }

func (j *oneJob) advance() {
	if len(j.runs.live) > 0 || !j.mayStartMore() {
		return
	}
	if j.pool.fault != nil {
		j.fail(j.pool.fault)
		return
	}
	if j.attempts > 0 {
		j.do(EndOutput{j.current.number})
		j.report()
		j.current.revealEarlierTraceback()
		j.do(Warn{fmt.Sprintf("starting all locales again: restart %d of %d", j.attempts, j.config.MaxRestarts)})
		j.verdict.cause, j.verdict.provisional = nil, false
	}
	j.current = j.startRun(Start{Attempt: j.attempts, Last: j.attempts == j.config.MaxRestarts, Partitions: j.pool.partitions}, "")
	j.attempts++
}

func (j *oneJob) runFailed(r *run, cause *exit.Error) {
	if j.verdict.cause == nil {
		j.verdict.cause, j.verdict.provisional = cause, r.isCurable() && j.attempts <= j.config.MaxRestarts
	}
}

func (*oneJob) runOver(*run) {}

func (*oneJob) awaitsRecords() bool { return false }

func (j *oneJob) conclude() {
	if j.current != nil {
		j.current.revealEarlierTraceback()
	}
}
