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
	known := cmp.Or(j.attempt.postmortems[locale], &wire.Postmortem{})
	if known.OutOfMemory {
		text += "; the kernel's out-of-memory killer struck, so ask for more memory or run fewer locales on each node"
	}
	j.log.Error(text)

	heading := "The end of locale %d's stderr:\n"
	lines, buried := j.layout.output.LastLines(locale)
	if known.Traceback != "" && (buried || len(lines) == 0) {
		heading, lines = "Locale %d's traceback, from torch's error file:\n", strings.Split(strings.TrimRight(known.Traceback, "\n"), "\n")
	} else if !buried {
		return
	}
	if j.attempt.accounts++; j.attempt.accounts > maxAccounts {
		return
	}
	account := fmt.Appendf(nil, heading, locale)
	for _, line := range lines {
		account = fmt.Appendf(account, "  | %s\n", line)
	}
	_, _ = j.layout.output.Write(account)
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
