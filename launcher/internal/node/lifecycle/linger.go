package lifecycle

import (
	"fmt"
	"slices"
	"time"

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
	locales []int
	// groups holds the process groups of those locales. It is nil if all have
	// exited, since every process is then a leftover.
	groups    map[int]bool
	cancelled bool

	hasLooked       bool
	looked          time.Duration
	firstSent, sent int64
	idle, used      time.Duration
	writing         bool
}

// newLinger returns nil if no locale has exited.
func (r *run) newLinger() *linger {
	if len(r.exited) == 0 {
		return nil
	}
	l := &linger{groups: map[int]bool{}}
	for _, e := range r.exited {
		l.locales, l.groups[e.pid] = append(l.locales, e.locale), true
	}
	if len(r.exited) == r.size {
		l.groups = nil
	}
	return l
}

func (l *linger) exitedLocales() []int {
	if l == nil {
		return nil
	}
	return l.locales
}

func (l *linger) covers(p Process) bool { return l != nil && (l.groups == nil || l.groups[p.Group]) }

func (l *linger) goesOn(now time.Duration, leftovers []Process, flow Flow) bool {
	if !l.hasLooked {
		l.hasLooked, l.looked, l.firstSent, l.sent = true, now, flow.Sent, flow.Sent
	}
	passed := now - l.looked
	l.idle += passed
	if !flow.Unread {
		l.used += passed
	}
	if moved := flow.Unread || flow.Sent > l.sent; moved || slices.ContainsFunc(leftovers, Process.IsBusy) {
		l.idle, l.writing = 0, l.writing || moved
	}
	if l.idle >= lingerIdle {
		l.writing = false
	}
	l.looked, l.sent = now, flow.Sent
	return !l.cancelled && len(leftovers) > 0 && l.idle < lingerIdle && l.used < lingerTime && l.sent-l.firstSent < lingerBytes
}

// reportLinger tells the user if ending the leftovers may cost output.
func (r *run) reportLinger(leftovers []Process, flow Flow) {
	alive := slices.IndexFunc(leftovers, func(p Process) bool { return p.State != 'Z' })
	switch {
	case alive < 0 || !flow.Open:
	case r.ending.linger.writing:
		r.send(&wire.OutputCut{})
	default:
		r.send(&wire.Warning{Text: fmt.Sprintf("ending %s, which a locale left running with its output open; whatever it has yet to write is lost", leftovers[alive].Name)})
	}
}
