package supervise

import (
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/base/idlist"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// tally counts a farm's tasks.
type tally struct {
	started, succeeded, skipped int
	failed                      []int
	listBroke                   bool
}

// Progress is how far a farm has come.
type Progress struct{ Succeeded, Failed, Skipped, Running, Unfinished int }

// Progress is for a farm only. Unfinished counts the tasks that have started and have
// neither succeeded nor failed, whether or not they still run.
func (s *Supervisor) Progress() Progress {
	t := &s.farm.tally
	return Progress{Succeeded: t.succeeded, Failed: len(t.failed), Skipped: t.skipped, Running: len(s.runs.live), Unfinished: t.started - t.succeeded - len(t.failed)}
}

// conclude gives the counts, unless every task has simply succeeded.
func (f *farm) conclude() {
	if f.free == nil { // it never began, and has said why
		return
	}
	p := f.Progress()
	counts := fmt.Sprintf("%d succeeded, %d failed", p.Succeeded, p.Failed)
	if p.Skipped > 0 {
		counts += fmt.Sprintf(", %d skipped as done before", p.Skipped)
	}
	if p.Unfinished > 0 {
		counts += fmt.Sprintf(", %d cut short", p.Unfinished)
	}
	switch left := f.hasTasksLeft() || f.tally.listBroke; {
	case left && f.hasFailedEnough():
		counts += "; no more were started, because of --max-failures"
	case left:
		counts += "; no more were started"
	}
	switch {
	case f.verdict.cause != nil:
		f.do(Report{Text: "tasks: " + counts, Locale: wire.NoLocale})
	case p.Skipped > 0:
		f.do(Tell{"tasks: " + counts})
	case p.Succeeded == 0:
		f.do(Warn{"the list holds no task"})
	}
	if slices.Sort(f.tally.failed); p.Failed > 0 {
		f.do(Report{Text: "failed tasks: " + idlist.FormatWithin(f.tally.failed, failedWidth), Locale: wire.NoLocale})
	}
}

// failedWidth bounds the line that names the failed tasks.
const failedWidth = 400
