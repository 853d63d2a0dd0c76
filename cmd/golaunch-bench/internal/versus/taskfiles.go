package versus

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// taskFiles is the list and the log of one run after another.
type taskFiles struct{ dir, list, log string }

func newTaskFiles() (*taskFiles, error) {
	dir, err := os.MkdirTemp("", "golaunch-tasks")
	return &taskFiles{dir: dir, list: filepath.Join(dir, "list"), log: filepath.Join(dir, "log")}, err
}

func (t *taskFiles) remove() { _ = os.RemoveAll(t.dir) }

// prepare removes the last log, and writes a list in which a number follows each command.
func (t *taskFiles) prepare(command string, count int) error {
	file, err := os.Create(t.list)
	if err != nil {
		return err
	}
	list := bufio.NewWriter(file)
	for task := range count {
		fmt.Fprintln(list, command, task)
	}
	return errors.Join(list.Flush(), file.Close(), os.RemoveAll(t.log))
}

type loggedTask struct {
	Task        int       `json:"task"`
	ExitCode    int       `json:"exit_code"`
	Started     time.Time `json:"started"`
	WallSeconds float64   `json:"wall_seconds"`
}

// readLog returns golaunch's log, in which each task must have succeeded exactly once.
func (t *taskFiles) readLog(count int) ([]loggedTask, error) {
	file, err := os.Open(t.log)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	logged, seen := make([]loggedTask, 0, count), make([]bool, count)
	for decoder := json.NewDecoder(bufio.NewReader(file)); decoder.More(); {
		var entry loggedTask
		if err := decoder.Decode(&entry); err != nil {
			return nil, fmt.Errorf("the task log: %w", err)
		}
		if entry.Task < 0 || entry.Task >= count || seen[entry.Task] || entry.ExitCode != 0 {
			return nil, fmt.Errorf("the task log shows task %d as unknown, repeated or failed", entry.Task)
		}
		logged, seen[entry.Task] = append(logged, entry), true
	}
	if len(logged) < count {
		return nil, fmt.Errorf("the task log shows %d tasks of %d", len(logged), count)
	}
	return logged, nil
}

func totalSeconds(logged []loggedTask) (total float64) {
	for _, entry := range logged {
		total += entry.WallSeconds
	}
	return total
}
