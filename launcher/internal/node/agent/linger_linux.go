package agent

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// What exited locales left running, such as a tee, may end by itself. It is ended
// once it has been idle for lingerIdle, or has gone on past the other two limits.
// Time in which our reader holds it up does not count.
const (
	lingerIdle  = 100 * time.Millisecond
	lingerTime  = 2 * time.Second
	lingerBytes = 16 << 20
)

type linger struct {
	// groups holds the process groups of the exited locales. It is nil if all
	// have exited, since every process is then a leftover.
	groups  map[int]int
	locales map[int]bool

	firstSent, sent int64
	looked          time.Time
	idle, used      time.Duration
	writing         bool
}

// newLinger returns nil if no locale has exited.
func (t *attempt) newLinger() *linger {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.exited) == 0 {
		return nil
	}
	l := &linger{locales: map[int]bool{}, looked: time.Now()}
	for _, local := range t.exited {
		l.locales[t.plan.Locales[local].ID] = true
	}
	if len(t.exited) < len(t.plan.Locales) {
		l.groups = maps.Clone(t.exited)
	}
	l.firstSent = t.flowOf(l.locales).sent
	l.sent = l.firstSent
	return l
}

func (l *linger) covers(p proc.Process) bool {
	if l == nil {
		return false
	}
	_, inGroup := l.groups[p.Group]
	return inGroup || l.groups == nil
}

func (t *attempt) flowOf(locales map[int]bool) (total flow) {
	for _, p := range t.pumps[:wire.Trace] {
		p.addFlow(locales, &total)
	}
	return total
}

func (t *attempt) goOnLingering(l *linger, leftovers []proc.Process) bool {
	now, flow := time.Now(), t.flowOf(l.locales)
	passed := now.Sub(l.looked)
	l.idle += passed
	if !flow.unread {
		l.used += passed
	}
	if moved := flow.unread || flow.sent > l.sent; moved || slices.ContainsFunc(leftovers, proc.Process.IsBusy) {
		l.idle, l.writing = 0, l.writing || moved
	}
	if l.idle >= lingerIdle {
		l.writing = false
	}
	l.looked, l.sent = now, flow.sent
	return len(leftovers) > 0 && l.idle < lingerIdle && l.used < lingerTime && l.sent-l.firstSent < lingerBytes
}

// reportLinger tells the user if ending the leftovers may cost output.
func (t *attempt) reportLinger(l *linger) {
	leftovers := slices.DeleteFunc(proc.Descendants(), func(p proc.Process) bool { return !l.covers(p) || p.State == 'Z' })
	switch {
	case len(leftovers) == 0 || !t.flowOf(l.locales).open:
	case l.writing:
		t.link.Send(&wire.OutputCut{})
	default:
		t.link.Send(&wire.Warning{Text: fmt.Sprintf("ending %s, which a locale left running with its output open; whatever it has yet to write is lost", leftovers[0].Name)})
	}
}
