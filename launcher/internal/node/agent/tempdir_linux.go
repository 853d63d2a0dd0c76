package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
)

// makeTempDir makes a private folder, and has it listed for removal.
func makeTempDir(env environ.List, removeLater func(path string)) (string, error) {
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
	removeLater(dir)
	return dir, nil
}
