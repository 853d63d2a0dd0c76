package tasklog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"
)

const (
	format = 1
	// entryStart is how every line that Append writes begins.
	entryStart = `{"format":1,`
	timeLayout = "2006-01-02T15:04:05.000000Z07:00"
)

// Entry is one try of one task.
type Entry struct {
	Task              int
	Line              string // the task's text
	Attempt, ExitCode int
	Hosts             []string
	Started           time.Time
	Wall, CPU         time.Duration
	PeakRSS           int64 // bytes
}

// record is an entry as the file holds it. Later releases may add keys.
type record struct {
	Format int    `json:"format"`
	Task   int    `json:"task"`
	Line   string `json:"line"`
	// LineBytes holds a line that is not UTF-8, which a JSON string cannot.
	LineBytes   []byte   `json:"line_base64,omitempty"`
	Attempt     int      `json:"attempt"`
	ExitCode    int      `json:"exit_code"`
	Hosts       []string `json:"hosts"`
	Started     string   `json:"started"`
	WallSeconds float64  `json:"wall_seconds"`
	CPUSeconds  float64  `json:"cpu_seconds"`
	PeakRSS     int64    `json:"peak_rss_bytes"`
}

func newRecord(e Entry) record {
	r := record{
		Format: format, Task: e.Task, Line: e.Line, Attempt: e.Attempt, ExitCode: e.ExitCode, Hosts: e.Hosts,
		Started: e.Started.Format(timeLayout), WallSeconds: seconds(e.Wall), CPUSeconds: seconds(e.CPU), PeakRSS: e.PeakRSS,
	}
	if !utf8.ValidString(e.Line) {
		r.LineBytes = []byte(e.Line)
	}
	if r.Hosts == nil {
		r.Hosts = []string{}
	}
	return r
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

// outcome is what a resume needs of an entry.
type outcome struct {
	task      int
	text      string
	succeeded bool
}

func notAnEntry(cause string) error {
	return fmt.Errorf("is not an entry of a task log: %s; name another file, or mend that line", cause)
}

func parseEntry(line []byte) (outcome, error) {
	var r struct {
		Format    int     `json:"format"`
		Task      *int    `json:"task"`
		Line      *string `json:"line"`
		LineBytes []byte  `json:"line_base64"`
		ExitCode  *int    `json:"exit_code"`
	}
	// Unmarshal goes on past a key of another type, so a later format is still recognised.
	err := json.Unmarshal(line, &r)
	wrongType, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case r.Format > format:
		return outcome{}, fmt.Errorf("has format %d, and this golaunch reads format %d; use a newer golaunch, or name another file", r.Format, format)
	case wrongType != nil && wrongType.Field != "":
		return outcome{}, notAnEntry(fmt.Sprintf("its %q has the wrong type (%.40s)", wrongType.Field, wrongType.Value))
	case err != nil:
		return outcome{}, notAnEntry("each line must be one JSON object")
	case r.Format != format || r.Task == nil || *r.Task < 0 || r.Line == nil || r.ExitCode == nil:
		return outcome{}, notAnEntry(`it needs "format": 1, a "task" from 0, a "line" and an "exit_code"`)
	case r.LineBytes != nil:
		*r.Line = string(r.LineBytes)
	}
	return outcome{task: *r.Task, text: *r.Line, succeeded: *r.ExitCode == 0}, nil
}

// isTorn reports whether a line is the start of an entry whose end was never written.
// In a file that is not known to be a log, it must start exactly as an entry does.
func isTorn(line []byte, inLog bool) bool {
	// After a machine's crash, what had not reached the disk may read as zeros.
	line = bytes.TrimRight(line, "\x00")
	if len(line) == 0 {
		return inLog
	}
	var whole json.RawMessage
	if line[0] != '{' || !errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(&whole), io.ErrUnexpectedEOF) {
		return false
	}
	compact := bytes.ReplaceAll(line, []byte(" "), nil)
	common := min(len(compact), len(entryStart))
	return inLog || string(compact[:common]) == entryStart[:common]
}
