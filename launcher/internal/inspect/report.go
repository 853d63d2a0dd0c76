// Package inspect finds out what locales are doing, and presents it.
//
// On a node, [Look] reads /proc and [TakeStacks] runs a debugger. In the
// launcher, their answers make a [Report].
package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/figure"
	"github.com/golaunch/golaunch/launcher/internal/idlist"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// The states that are not the kernel's.
const (
	Starting = "starting"
	Exited   = "exited"
	NoAnswer = "no answer"
)

// Report is an inspection. Its JSON is what --inspect --format json prints.
type Report struct {
	Locales []Locale `json:"locales"`
}

// Locale is one locale of a Report.
type Locale struct {
	ID         int    `json:"id"`
	Host       string `json:"host"`
	PID        int    `json:"pid"`
	Program    string `json:"program"`
	State      string `json:"state"`
	CPUPercent int    `json:"cpu_percent"`
	RSS        int64  `json:"rss_bytes"`
	WaitingIn  string `json:"waiting_in"`
	// OutputAge is the seconds since its last output, or nil if there was none.
	OutputAge    *float64 `json:"output_age_seconds"`
	Stack        []string `json:"stack,omitempty"`
	StackProblem string   `json:"stack_problem,omitempty"`
}

// AddStates takes the answer of the node that has the given locales. If stacks
// are to follow, it notes for now that they have not come.
func (r *Report) AddStates(ids []int, states []wire.State, stacksFollow bool) {
	for _, id := range ids {
		r.Locales[id].State = Starting
	}
	for _, s := range states {
		if s.Locale < 0 || s.Locale >= len(r.Locales) {
			continue
		}
		l := &r.Locales[s.Locale]
		l.PID, l.Program, l.State, l.CPUPercent, l.RSS, l.WaitingIn = s.PID, s.Program, s.State, s.CPUPercent, s.RSS, s.WaitingIn
		if stacksFollow && l.isAlive() {
			l.StackProblem = "its node sent none in time"
		}
	}
}

// AddStacks takes a node's stacks.
func (r *Report) AddStacks(stacks []wire.Stack) {
	for _, s := range stacks {
		if s.Locale >= 0 && s.Locale < len(r.Locales) {
			r.Locales[s.Locale].Stack, r.Locales[s.Locale].StackProblem = s.Frames, s.Problem
		}
	}
}

func (l Locale) isAlive() bool {
	return l.State != Starting && l.State != Exited && l.State != NoAnswer
}

func idsOf(locales []Locale) []int {
	return slices.Sorted(slices.Values(figure.Map(locales, func(l Locale) int { return l.ID })))
}

// WriteText writes any stacks, and then a table. Like locales share a line,
// and the odd ones come first.
func (r *Report) WriteText(to io.Writer) {
	const maxRows = 10
	r.writeStacks(to)
	rows := [][]string{{"LOCALES", "HOST", "PID", "PROGRAM", "STATE", "CPU", "MEMORY", "LAST OUTPUT", "WAITING IN"}}
	groups := r.groups()
	var omitted []Locale
	if len(groups) > maxRows {
		// The largest group stays, as what the others differ from.
		omitted = slices.Concat(groups[maxRows-1 : len(groups)-1]...)
		groups = slices.Delete(groups, maxRows-1, len(groups)-1)
	}
	figure.Table(to, append(rows, figure.Map(groups, row)...))
	if len(omitted) > 0 {
		fmt.Fprintf(to, "Not shown: %s; --inspect PID --format json lists every locale.\n", idlist.Name(idsOf(omitted)))
	}
}

func (r *Report) groups() [][]Locale {
	type likeness struct {
		program, state, waitingIn string
		wrote, large              bool
	}
	if len(r.Locales) == 0 {
		return nil
	}
	const smallDifference = 64 << 20
	usual := figure.Median(r.Locales, func(l Locale) int64 { return l.RSS })
	return figure.Group(r.Locales, func(l Locale) likeness {
		return likeness{l.Program, l.State, withoutNumbers(l.WaitingIn), l.OutputAge != nil, l.RSS > 2*usual+smallDifference}
	})
}

// withoutNumbers makes the files of different locales, such as out.3, alike.
func withoutNumbers(waitingIn string) string {
	call, path, hasPath := strings.Cut(waitingIn, "/")
	if !hasPath {
		return waitingIn
	}
	isDigit := func(r rune) bool { return '0' <= r && r <= '9' }
	return call + strings.TrimSuffix(strings.Join(strings.FieldsFunc("/"+path+"/", isDigit), "*"), "/")
}

func row(group []Locale) []string {
	first := group[0]
	pid, cpu, memory, lastOutput, waitingIn := "", "", "", "never", first.WaitingIn
	if len(group) == 1 && first.PID != 0 {
		pid = strconv.Itoa(first.PID)
	}
	if first.isAlive() {
		cpu = figure.Range(group, func(l Locale) int { return l.CPUPercent }, strconv.Itoa) + "%"
		memory = figure.Range(group, func(l Locale) int64 { return l.RSS }, figure.Bytes)
	}
	if first.OutputAge != nil {
		lastOutput = figure.Range(group, func(l Locale) time.Duration { return time.Duration(*l.OutputAge * float64(time.Second)) }, figure.Time) + " ago"
	}
	if slices.ContainsFunc(group, func(l Locale) bool { return l.WaitingIn != waitingIn }) {
		waitingIn = withoutNumbers(waitingIn)
	}
	return []string{
		idlist.Format(idsOf(group)), figure.Hosts(figure.Map(group, func(l Locale) string { return l.Host })),
		cmp.Or(pid, "-"), cmp.Or(first.Program, "-"), first.State, cmp.Or(cpu, "-"), cmp.Or(memory, "-"), lastOutput, cmp.Or(waitingIn, "-"),
	}
}
