package tasklist

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// byteOrderMark also starts a later line, where files were joined with cat.
	byteOrderMark = "\uFEFF"
	// bufferSize holds the longest line that can run, with room for its mark and its ending.
	bufferSize = maxArgument + 16
	// shortText is how much is kept of a line that is too long.
	shortText = 80
)

// Reader returns the tasks of a list as their lines arrive.
type Reader struct {
	source  *bufio.Reader
	text    *bufio.Reader // the source as UTF-8; nil until its first byte has come
	command Command
	lines   int
	tasks   int
	err     error // what ended the list
}

// NewReader reads nothing until Next is called.
func NewReader(r io.Reader, c Command) *Reader {
	return &Reader{source: bufio.NewReaderSize(r, bufferSize), command: c}
}

// Next waits for the next task. It returns io.EOF after the last. A line that
// another error cuts short is not a task.
func (r *Reader) Next() (Task, error) {
	if r.text == nil {
		r.start()
	}
	for r.err == nil {
		line, length := r.readLine()
		r.lines++
		if task, isTask := r.parse(line, length); isTask {
			task.ID, task.LineNumber = r.tasks, r.lines
			r.tasks++
			return task, nil
		}
	}
	return Task{}, r.err
}

func (r *Reader) start() {
	r.text = r.source
	var first []byte
	// The decoder waits for three bytes, which would hold back a first line of two.
	// No byte order mark starts with an ASCII byte, so such a list needs no decoder.
	if first, r.err = r.source.Peek(1); r.err == nil && first[0] >= utf8.RuneSelf {
		r.text = bufio.NewReaderSize(transform.NewReader(r.source, unicode.BOMOverride(transform.Nop)), bufferSize)
	}
}

// readLine returns a line without its ending, and its length. Of a line that
// overflows the buffer, it returns only the first piece that is not blank.
func (r *Reader) readLine() (line string, length int) {
	for {
		piece, err := r.text.ReadSlice('\n')
		goesOn := errors.Is(err, bufio.ErrBufferFull)
		if !goesOn {
			if r.err = err; err != nil && !errors.Is(err, io.EOF) {
				return "", 0
			}
			piece = bytes.TrimRight(piece, "\r\n")
		}
		if length == 0 && !goesOn {
			piece = bytes.TrimPrefix(piece, []byte(byteOrderMark))
		}
		if length += len(piece); isBlank(line) {
			line = string(piece)
		}
		if !goesOn {
			return line, length
		}
	}
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func (r *Reader) parse(line string, length int) (task Task, isTask bool) {
	task.Text = line
	if length > maxArgument {
		task.Text = strings.ToValidUTF8(line[:min(len(line), shortText)], "") + "..."
	}
	switch longest := r.command.longestArgument(length); {
	case isBlank(line):
		return Task{}, false
	// These two come before comments, since a "comment" of either kind may hide the whole list.
	case strings.Contains(line, "\x00"):
		task.Problem = "it holds a NUL byte, which no argument can; give one task on each line, and save the list as UTF-8"
	case strings.Contains(line, "\r"):
		task.Problem = "it holds a bare carriage return; save the list with LF or CRLF endings"
	case r.command.isShell() && strings.HasPrefix(strings.TrimLeft(line, blanks), "#"):
		return Task{}, false
	case longest > maxArgument:
		task.Problem = fmt.Sprintf("it makes an argument of %d bytes, and one must be under 128 KiB; put the text in a file, and name that file", longest)
	case r.command.isShell():
		task.Locales, _, task.Problem = cutLocales(line)
	}
	return task, true
}
