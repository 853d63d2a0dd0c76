package monitor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// maxRepeats keeps the many failures of --keep-going from burying each other.
const maxRepeats = 3

// ReportFailure prints why a locale, or with wire.NoLocale the job, has failed.
// If the locale's own last words have been buried, they are repeated.
func (j *Job) ReportFailure(locale int, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a := j.attempt
	if a == nil || locale == wire.NoLocale {
		j.log.Error(text)
		return
	}
	known := cmp.Or(a.postmortems[locale], &wire.Postmortem{})
	if known.OutOfMemory {
		text += "; the kernel's out-of-memory killer struck, so ask for more memory or run fewer locales on each node"
	}
	j.log.Error(text)
	if known.Traceback != "" && a.blamed == nil {
		if a.blamed = known; j.repeatEarlierTraceback() {
			return
		}
	}
	switch lines, buried := j.layout.output.LastLines(locale); {
	case a.repeats == maxRepeats:
	case known.Traceback != "" && (buried || len(lines) == 0):
		j.repeat(fmt.Sprintf("Locale %d's traceback, from torch's error file", locale), known.Traceback)
	case buried:
		j.repeat(fmt.Sprintf("The end of locale %d's stderr", locale), strings.Join(lines, "\n"))
	}
}

// repeatEarlierTraceback prints the first exception of all, if that is not the
// one that has been blamed. Python is slow to exit, so the first rank to do so
// may only have lost its connection to another. j.mu must be held.
func (j *Job) repeatEarlierTraceback() (printed bool) {
	a := j.attempt
	if a == nil || a.blamed == nil {
		return false
	}
	for _, other := range a.postmortems {
		if other.Traceback != "" && other.Raised < a.blamed.Raised {
			a.blamed, printed = other, true
		}
	}
	if printed {
		j.repeat(fmt.Sprintf("Locale %d had failed first. Its traceback, from torch's error file", a.blamed.Locale), a.blamed.Traceback)
	}
	return printed
}

func (j *Job) repeat(heading, text string) {
	j.attempt.repeats = min(j.attempt.repeats+1, maxRepeats)
	fmt.Fprintf(j.layout.output, "%s:\n  | %s\n", heading, strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  | "))
}
