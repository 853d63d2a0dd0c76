package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/golaunch/golaunch/launcher/internal/base/cleanup"
	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/node/mps"
	"github.com/golaunch/golaunch/launcher/internal/plan/claims"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/link"
)

// shared is what lasts from one attempt to the next.
type shared struct {
	link    *link.Link
	cleanup *cleanup.List
	claim   *claims.Claim
	mps     *mps.Service   // nil without MPS
	windows []*wire.Window // by output stream
	stdin   *stdinFeed     // nil unless locale 0 is fed here

	mu      sync.Mutex
	tempDir string
}

// openStreams does its work for the first attempt only.
func (s *shared) openStreams(plan *wire.Start) (err error) {
	if s.windows != nil {
		return nil
	}
	for range wire.Trace + 1 {
		s.windows = append(s.windows, wire.NewWindow(plan.Window))
	}
	if !plan.InheritStdin && len(plan.Locales) > 0 && plan.Locales[0].ID == 0 {
		s.stdin, err = newStdinFeed(s.link)
	}
	return err
}

func (s *shared) addCredit(m *wire.Credit) {
	if int(m.Stream) < len(s.windows) {
		s.windows[m.Stream].Add(m.Bytes)
	}
}

// jobDir returns the job's private folder on this node, and makes it on first use.
func (s *shared) jobDir(env environ.List) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tempDir != "" {
		return s.tempDir, nil
	}
	const usual, pattern = "/tmp", "golaunch-"
	dir, err := os.MkdirTemp(cmp.Or(env.Get("TMPDIR"), usual), pattern)
	if err != nil {
		// TMPDIR came from the launcher's machine, and may not exist on this one.
		dir, err = os.MkdirTemp(usual, pattern)
	}
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the job's temporary folder: %w; set TMPDIR to a place that can be written", err)
	}
	s.cleanup.Add(dir)
	s.tempDir = dir
	return dir, nil
}

// clearAttempt removes the files of an attempt, so that the next finds none.
func (s *shared) clearAttempt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanup.Remove(s.tempDir)
}

// release gives back all that the node holds for the job. It may run twice.
func (s *shared) release() {
	s.mps.Close()
	s.mps = nil
	s.cleanup.Remove()
	s.claim.Release()
	s.claim = nil
}
