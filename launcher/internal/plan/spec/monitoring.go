package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/golaunch/golaunch/launcher/internal/base/idlist"
)

// MonitorFlags is what the user asked for, as launcher.Job holds it.
type MonitorFlags struct {
	OutputDir      string
	Tee, Timestamp bool
	ShowOutput     string   // IDS
	Under          []string // each IDS=CMD
	Interactive    *int
	Stacks         bool
	Summary        bool
	SummaryFile    string
}

// Monitoring is MonitorFlags that have been read and checked.
type Monitoring struct {
	MonitorFlags
	shown idlist.List // nil shows all
	tools []tool
}

type tool struct {
	locales idlist.List
	command []string
}

// Read checks what can be checked before the job is planned.
func (f MonitorFlags) Read() (s *Monitoring, err error) {
	s = &Monitoring{MonitorFlags: f}
	if f.Tee && f.OutputDir == "" {
		return nil, errors.New("--tee copies what goes to --output-dir; add --output-dir DIR, or drop --tee")
	}
	if f.ShowOutput != "" {
		if s.shown, err = idlist.Parse(f.ShowOutput); err != nil {
			return nil, fmt.Errorf("bad --show-output: %w", err)
		}
	}
	for _, text := range f.Under {
		t, err := parseTool(text)
		if err != nil {
			return nil, fmt.Errorf("bad --under %.80q: %w", text, err)
		}
		s.tools = append(s.tools, t)
	}
	return s, nil
}

func parseTool(text string) (t tool, err error) {
	ids, command, _ := strings.Cut(text, "=")
	if t.command, err = shellquote.Split(command); err != nil {
		return t, fmt.Errorf("%s; quote it as for a shell", strings.ToLower(err.Error()))
	}
	if len(t.command) == 0 {
		return t, errors.New("write IDS=CMD, such as '0=perf record --'")
	}
	t.locales, err = idlist.Parse(ids)
	return t, err
}

// Check refuses a flag that names a locale which the job does not have.
func (s *Monitoring) Check(locales int) error {
	missing := func(flag string, id int) error {
		return fmt.Errorf("%s names locale %d, but the job's locales are 0 to %d; change it or -nl", flag, id, locales-1)
	}
	if s.shown.Max() >= locales {
		return missing("--show-output", s.shown.Max())
	}
	for _, t := range s.tools {
		if t.locales.Max() >= locales {
			return missing("--under", t.locales.Max())
		}
	}
	if id := s.Interactive; id != nil && (*id < 0 || *id >= locales) {
		return missing("--interactive", *id)
	}
	return nil
}

// Tools returns what goes before a locale's program. If several --under name
// it, the first is the outermost.
func (s *Monitoring) Tools(locale int) (words []string) {
	for _, t := range s.tools {
		if t.locales.Contains(locale) {
			words = append(words, t.command...)
		}
	}
	return words
}

// Shown says whether a locale's stdout is shown. It is nil if all are.
func (s *Monitoring) Shown() func(locale int) bool {
	if s.shown == nil {
		return nil
	}
	return s.shown.Contains
}

// WantsSummary reports whether a summary is printed or saved.
func (s *Monitoring) WantsSummary() bool { return s.Summary || s.SummaryFile != "" }
