package watch

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/summary"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// maxAccounts keeps the many failures of --keep-going from burying each other.
const maxAccounts = 3

// ReportFailure prints why a locale, or with wire.NoLocale the job, has failed.
// If the locale's own account of that has been buried, it is repeated.
func (j *Job) ReportFailure(locale int, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.attempt == nil || locale == wire.NoLocale {
		j.log.Error(text)
		return
	}
	if known := j.attempt.postmortems[locale]; known != nil && known.OutOfMemory {
		text += "; the kernel's out-of-memory killer struck, so ask for more memory or run fewer locales on each node"
	}
	j.log.Error(text)

	heading, lines := j.account(locale)
	if len(lines) == 0 || j.attempt.accounts == maxAccounts {
		return
	}
	j.attempt.accounts++
	_, _ = fmt.Fprintf(j.layout.output, "%s:\n  | %s\n", heading, strings.Join(lines, "\n  | "))
}

// account returns what to repeat after a locale's failure, if anything.
func (j *Job) account(locale int) (heading string, lines []string) {
	lines, buried := j.layout.output.LastLines(locale)
	first := j.attempt.firstTraceback(locale)
	switch {
	case first != nil && first.Locale != locale:
		heading = fmt.Sprintf("Locale %d had failed before it. Its traceback, from torch's error file", first.Locale)
	case first != nil && (buried || len(lines) == 0):
		heading = fmt.Sprintf("Locale %d's traceback, from torch's error file", locale)
	case buried:
		return fmt.Sprintf("The end of locale %d's stderr", locale), lines
	default:
		return "", nil
	}
	return heading, strings.Split(strings.TrimRight(first.Traceback, "\n"), "\n")
}

// firstTraceback returns nil unless the locale has one. Python is slow to exit,
// so the first rank to do so may only have lost its connection to another.
func (a *attempt) firstTraceback(locale int) *wire.Postmortem {
	first := a.postmortems[locale]
	if first == nil || first.Traceback == "" {
		return nil
	}
	if a.accounts > 0 {
		return first // the earliest has been shown
	}
	for _, other := range a.postmortems {
		if other.Traceback != "" && other.Raised < first.Raised {
			first = other
		}
	}
	return first
}

func (s *Settings) createSummaryFile() (*os.File, error) {
	if s.SummaryFile == "" {
		return nil, nil
	}
	file, err := os.OpenFile(s.SummaryFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, fmt.Errorf("--summary-file: %w", err)
	}
	return file, nil
}

// Summarize writes any summary of a job that has ended with a code. It may block.
func (j *Job) Summarize(code int) (err error) {
	if !j.wantsSummary() {
		return nil
	}
	result, l := j.summary(code)
	if j.Summary && len(result.Locales) > 0 {
		var text bytes.Buffer
		result.WriteText(&text)
		_, _ = l.output.Write(text.Bytes())
	}
	if j.SummaryFile == "" {
		return nil
	}
	var file *os.File
	if l != nil {
		file = l.summaryFile
	} else if file, err = j.createSummaryFile(); err != nil {
		// The job never started, and has said why. This only replaces an earlier job's file.
		return nil
	}
	if err := cmp.Or(result.WriteJSON(file), file.Close()); err != nil {
		return fmt.Errorf("--summary-file: %w", err)
	}
	return nil
}

func (j *Job) summary(code int) (*summary.Summary, *layout) {
	j.mu.Lock()
	defer j.mu.Unlock()
	result := &summary.Summary{ExitCode: code, Attempts: j.attempts}
	if j.attempt == nil {
		return result, j.layout
	}
	result.Locales = make([]summary.Locale, j.layout.plan.Locales)
	for node, plan := range j.layout.plan.Nodes {
		for local, id := range plan.IDs {
			part, postmortem := plan.Partitions[local], j.attempt.postmortems[id]
			cpus := part.CPUs.Len()
			if part.Oversubscribed {
				cpus = part.Threads
			}
			result.Locales[id] = summary.Locale{
				ID: id, Host: j.layout.hosts[node], Cores: part.Threads, CPUs: cpus,
				Usage: j.attempt.usages[id], OutOfMemory: postmortem != nil && postmortem.OutOfMemory,
			}
		}
	}
	return result, j.layout
}
