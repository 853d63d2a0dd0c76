package tasklog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/golaunch/golaunch/internal/patherr"
)

// maxLine is more than the longest text and the most hosts take.
const maxLine = 32 << 20

// contents is what a log held when it was opened.
type contents struct {
	successes   *successes
	size        int64 // of the file without a torn last line
	tornLine    int   // the number of that line, else 0
	lacksEnding bool  // the last line that is kept has no newline
}

// read checks every line. Unless a resume was asked for, it stops at the first entry.
func read(file io.ReaderAt, resume bool) (contents, error) {
	lines := bufio.NewScanner(io.NewSectionReader(file, 0, math.MaxInt64))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(scanLinesWithEndings)
	var c contents
	var found []success
	hasEntries := false
	number := 1
	for ; lines.Scan(); number++ {
		raw := lines.Bytes()
		line := bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\uFEFF")))
		if len(line) > 0 {
			entry, err := parseEntry(line)
			switch {
			case c.tornLine > 0:
				return c, fmt.Errorf("line %d is cut short, and more follows it; remove that line", c.tornLine)
			case err != nil && isTorn(line, hasEntries):
				c.tornLine = number
			case bytes.HasPrefix(raw, []byte("\xff\xfe")) || bytes.HasPrefix(raw, []byte("\xfe\xff")):
				return c, errors.New("it is saved as UTF-16, to which no entry can be added; save it as UTF-8, or name another file")
			case err != nil:
				return c, fmt.Errorf("line %d %w", number, err)
			case !resume:
				return c, errors.New("it has entries already; add --resume to skip the tasks that succeeded, or remove it to run them all again")
			case entry.succeeded:
				if found == nil { // growing it step by step would take twice the memory
					found = make([]success, 0, countLines(file))
				}
				found = append(found, newSuccess(entry.text, entry.task))
			}
			hasEntries = true
		}
		if c.tornLine == 0 {
			c.size += int64(len(raw))
			c.lacksEnding = raw[len(raw)-1] != '\n'
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return c, fmt.Errorf("line %d %w", number, notAnEntry("it is far too long"))
	}
	c.successes = newSuccesses(found)
	return c, patherr.Cause(lines.Err())
}

// countLines leaves any error for the reading of those lines to report.
func countLines(file io.ReaderAt) (count int) {
	block := make([]byte, 64<<10)
	for offset := int64(0); ; offset += int64(len(block)) {
		n, err := file.ReadAt(block, offset)
		if count += bytes.Count(block[:n], []byte("\n")); err != nil {
			return count + 1
		}
	}
}

func scanLinesWithEndings(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if advance, _, err = bufio.ScanLines(data, atEOF); advance == 0 {
		return 0, nil, err
	}
	return advance, data[:advance], err
}
