package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// judgedRun works out one run's code.
type judgedRun struct {
	supervise.Start
	j *judge

	busy, unfinished  map[int]bool // by node
	exited, inBarrier map[int]bool // by locale

	code               int
	hasCause, cutShort bool
	ending             bool // later failures of its locales are the clean-up's doing
	unfinalized        bool

	finalizeAt, limitAt time.Duration // 0 for none
	lastOutput          time.Duration // in the world's time, which stands still in a freeze
}

func newJudgedRun(j *judge, start supervise.Start) *judgedRun {
	r := &judgedRun{Start: start, j: j, busy: map[int]bool{}, exited: map[int]bool{}, inBarrier: map[int]bool{}, lastOutput: j.now}
	for _, p := range start.Partitions {
		r.busy[p.Node] = true
	}
	r.unfinished = maps.Clone(r.busy)
	return r
}

func (r *judgedRun) isOver() bool       { return len(r.unfinished) == 0 }
func (r *judgedRun) hasProcesses() bool { return len(r.busy) > 0 }

func (r *judgedRun) localesRun() bool {
	for id, p := range r.Partitions {
		if !r.exited[id] && r.busy[p.Node] {
			return true
		}
	}
	return false
}

func (r *judgedRun) isCurable() bool {
	return r.code != 0 && r.code != exit.CannotRun && r.code != exit.NotFound && !r.cutShort
}

func (r *judgedRun) spoil(code int) {
	if r.code == 0 {
		r.code, r.hasCause, r.cutShort = code, true, true
	}
}

// fail is a cause that lies with the locales.
func (r *judgedRun) fail(code int, endsTheRest bool) {
	if r.ending {
		return
	}
	if !r.hasCause {
		r.code, r.hasCause = code, true
	}
	if j := r.j; r.Task == nil && !j.hasCause {
		j.code, j.hasCause, j.curable = code, true, r.isCurable()
	}
	r.ending = endsTheRest
}

func (r *judgedRun) seeMessage(node int, message wire.Message) {
	j := r.j
	switch m := message.(type) {
	case *wire.Exited:
		r.exited[m.Locale] = true
		if code, _ := exit.Describe(m.Status); code != 0 {
			r.fail(code, !j.config.KeepGoing)
		}
		if m.Unfinalized && !r.unfinalized {
			r.unfinalized, r.finalizeAt = true, j.clock()+j.config.Grace
		}
	case *wire.Arrive:
		for _, id := range m.Locales {
			r.inBarrier[id] = true
		}
	case *wire.Failure:
		r.fail(m.Code, true)
	case *wire.OutputCut:
		j.owesWords = append(j.owesWords, "while it still wrote")
	case *wire.Quiet:
		if delete(r.busy, node); m.Survivors != "" {
			j.seen["survivors"]++
			r.spoil(exit.Broken)
			j.fatalAloud(m.Survivors)
		}
	case *wire.Done:
		delete(r.unfinished, node)
	}
	for id := range r.exited {
		if len(r.inBarrier) > 0 && !r.inBarrier[id] {
			r.fail(exit.Stranded, true)
		}
	}
	r.ending = r.ending || !r.localesRun()
}

func (j *judge) sawOutput(number wire.Run) {
	// What comes within a latency of the verdict cannot count.
	at := j.now
	j.after(maxLatency, func() {
		if r := j.find(number); r != nil {
			r.lastOutput = at
		}
	})
}

// judgeHang takes the machine's word that the run hangs, if the manual allows it.
func (r *judgedRun) judgeHang() {
	j := r.j
	j.seen["hang"]++
	paused := j.suspended || slices.ContainsFunc(j.judged, func(n judgedNode) bool { return n.paused })
	if silence := j.now - max(r.lastOutput, j.awakeFrom); r.ending || paused || silence < j.config.HangTimeout {
		j.failf("run %d is called hung after %v of silence; paused: %v", r.Run, silence, paused)
	}
	r.fail(exit.TimeLimit, true)
}
