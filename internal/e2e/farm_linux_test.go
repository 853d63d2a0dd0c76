package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// This file has what the tests of --tasks share.

// farmPartitions is how many a farm has, unless its test gives another -nl.
const farmPartitions = 4

// farm prepares a farm with the list "list" and the log "log". Its tasks can use
// `await FILE...`, and `mark NAME`, which makes a file.
func (j *job) farm(list string, args ...string) *job {
	j.file("list", list)
	j.file("await", "#!/bin/sh\nfor f; do until [ -e \"$D/$f\" ]; do sleep 0.02; done; done\n")
	j.file("mark", "#!/bin/sh\n: > \"$D/$1\"\n")
	return j.farmAgain(args...)
}

// farmAgain prepares another launch with the same files.
func (j *job) farmAgain(args ...string) *job {
	j.stdout, j.stderr = buffer{}, buffer{}
	return j.launch(append([]string{"-q", "-nl", fmt.Sprint(farmPartitions), "--tasks", "list", "--task-log", "log"}, args...)...)
}

func listOf(lines ...string) string { return strings.Join(lines, "\n") + "\n" }

// numbered returns count lines, with each one's number in place of every @.
func numbered(count int, line string) (lines []string) {
	for i := range count {
		lines = append(lines, strings.ReplaceAll(line, "@", fmt.Sprint(i)))
	}
	return lines
}

// ends waits, and checks the exit code, that stderr has the phrases, and that no process is left.
func (j *job) ends(code int, phrases ...string) *job {
	j.t.Helper()
	if got := j.wait(); got != code {
		j.t.Errorf("exit code %d, want %d; stderr: %.3000s", got, code, &j.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(j.stderr.String(), phrase) {
			j.t.Errorf("stderr lacks %q: %.3000s", phrase, &j.stderr)
		}
	}
	// Nobody waits for a killed launcher's agents, or for those of a launch that has failed.
	if code == 137 || j.bed.name != here.name && slices.Contains([]int{2, 125, 126, 127}, code) {
		j.untilGone()
	} else if left := j.processes(); len(left) > 0 {
		j.t.Errorf("processes are left: %v", left)
	}
	return j
}

// contentOf returns "" for a file that is missing.
func (j *job) contentOf(name string) string {
	text, _ := os.ReadFile(filepath.Join(j.dir, name))
	return string(text)
}

func (j *job) has(name string) bool {
	_, err := os.Stat(filepath.Join(j.dir, name))
	return err == nil
}

type taskEntry struct {
	Format, Task, Attempt int
	Line                  string
	ExitCode              int `json:"exit_code"`
	Hosts                 []string
	Started               time.Time
	Wall                  float64 `json:"wall_seconds"`
	CPU                   float64 `json:"cpu_seconds"`
	PeakRSS               int     `json:"peak_rss_bytes"`
}

// taskLog returns the log's whole lines.
func (j *job) taskLog() (entries []taskEntry) {
	j.t.Helper()
	for line := range strings.Lines(j.contentOf("log")) {
		var entry taskEntry
		if !strings.HasSuffix(line, "\n") {
			break
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Format != 1 {
			j.t.Fatalf("the log has the line %q: %v", line, err)
		}
		entries = append(entries, entry)
	}
	return entries
}

// succeeded returns how often the log shows each task with exit code 0.
func (j *job) succeeded() map[int]int {
	counts := map[int]int{}
	for _, entry := range j.taskLog() {
		if entry.ExitCode == 0 {
			counts[entry.Task]++
		}
	}
	return counts
}

// expectCodes checks the log. Each word is one task's exit codes, such as "0" or "7,0".
func (j *job) expectCodes(want string) *job {
	j.t.Helper()
	tries := map[int][]string{}
	for _, entry := range j.taskLog() {
		tries[entry.Task] = append(tries[entry.Task], fmt.Sprint(entry.ExitCode))
	}
	var got []string
	for _, task := range slices.Sorted(maps.Keys(tries)) {
		got = append(got, slices.Repeat([]string{"-"}, task-len(got))...)
		got = append(got, strings.Join(tries[task], ","))
	}
	if strings.Join(got, " ") != want {
		j.t.Errorf("the log has the exit codes %q, want %q; stderr: %.3000s", strings.Join(got, " "), want, &j.stderr)
	}
	return j
}

func (j *job) untilLogged(count int) {
	j.t.Helper()
	j.until(fmt.Sprintf("the log has %d entries", count), func() bool { return len(j.taskLog()) >= count })
}

func TestFarm(t *testing.T) {
	for _, table := range []map[string]func(*job){farmLists, farmPlacement, farmFailures, farmOutput, farmResumes} {
		runTable(t, here, table)
	}
}

func TestRemoteFarm(t *testing.T) {
	remoteBeds(t, func(t *testing.T, b bed) {
		for _, table := range []map[string]func(*job){farmPlacement, farmFailures, farmOutput, farmResumes} {
			runTable(t, b, table)
		}
	})
}
