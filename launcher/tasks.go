package launcher

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
)

// farm returns nil for a job without Tasks.
func (j *Job) farm() *spec.Farm {
	if j.Tasks == "" {
		return nil
	}
	return &spec.Farm{
		List: j.Tasks, Command: j.Args, TaskLocales: max(j.TaskLocales, 1), TimeLimit: j.TaskTimeLimit,
		Log: j.TaskLog, Resume: j.Resume, MaxFailures: j.MaxFailures,
	}
}

// setting is a flag, and whether it was given.
type setting struct {
	flag  string
	given bool
}

func firstGiven(settings ...setting) (flag string, found bool) {
	for _, s := range settings {
		if s.given {
			return s.flag, true
		}
	}
	return "", false
}

// checkFarm refuses settings that a farm needs without one, and those that it cannot honour.
func (j *Job) checkFarm(why purpose) error {
	if j.Tasks == "" {
		if flag, found := firstGiven(setting{"--task-locales", j.TaskLocales != 0}, setting{"--task-time-limit", j.TaskTimeLimit != 0},
			setting{"--task-log", j.TaskLog != ""}, setting{"--resume", j.Resume}, setting{"--max-failures", j.MaxFailures != 0}); found {
			return fmt.Errorf("%s is for a list of tasks; add --tasks FILE, or drop it", flag)
		}
		return nil
	}
	if flag, found := firstGiven(setting{"--mpmd", len(j.Programs) > 0}, setting{"--interactive", j.Interactive != nil},
		setting{"--trace", j.TraceFile != ""}, setting{"--wrap", why == forWrap}); found {
		return fmt.Errorf("%s does not go with --tasks; drop it, or run that task as a job of its own", flag)
	}
	switch {
	case j.Resume && j.TaskLog == "":
		return errors.New("--resume skips what a log shows as done; add --task-log FILE")
	case j.TaskLocales < 0 || j.TaskTimeLimit < 0 || j.MaxFailures < 0:
		return errors.New("TaskLocales, TaskTimeLimit and MaxFailures cannot be negative")
	case isSameFile(j.SummaryFile, j.TaskLog) || isSameFile(j.SummaryFile, j.Tasks):
		return fmt.Errorf("--summary-file would overwrite %q, which holds the tasks or their log; name another file", j.SummaryFile)
	}
	return nil
}

// isSameFile is false for devices and pipes, which nothing overwrites. The file need not exist yet.
func isSameFile(path, other string) bool {
	if path == "" || other == "" {
		return false
	}
	info, err := os.Stat(path)
	if err != nil {
		return filepath.Clean(path) == filepath.Clean(other)
	}
	otherInfo, err := os.Stat(other)
	return err == nil && info.Mode().IsRegular() && os.SameFile(info, otherInfo)
}
