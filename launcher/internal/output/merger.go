package output

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	// maxLine is the longest line, without its newline, that is kept whole.
	maxLine    = 4 << 20
	bufferSize = 60 << 10
	// promptDelay is how long a terminal waits for the rest of a line.
	promptDelay = 100 * time.Millisecond
)

// merger interleaves sources by whole lines.
//
// It holds back the unfinished end of each source. It has to show one early
// when it is past maxLine, or is a prompt on a terminal. That source then owns
// the open line, and if another must write first, a newline separates them.
type merger struct {
	out      *bufio.Writer
	label    bool
	verbatim bool // there is one locale, so nothing is held back or added
	terminal bool

	held   map[source]*heldLine
	spare  [][]byte
	owner  source
	isOpen bool
	prefix []byte
}

type heldLine struct {
	data []byte
	// showAt counts only time in which the terminal had nothing to do. A busy
	// one delays the rest of a line, which does not make it a prompt.
	showAt time.Duration
}

func newMerger(w io.Writer, label, verbatim, terminal bool) *merger {
	return &merger{out: bufio.NewWriterSize(w, bufferSize), label: label, verbatim: verbatim, terminal: terminal, held: map[source]*heldLine{}}
}

// The methods below leave write errors to m.out, which keeps the first.

func (m *merger) write(from source, data []byte) error {
	switch {
	case m.verbatim && from != self:
		if len(data) > 0 {
			m.pass(data)
			m.owner, m.isOpen = from, data[len(data)-1] != '\n'
		}
	case len(data) == 0:
		m.end(from)
	default:
		m.merge(from, data)
	}
	_, err := m.out.Write(nil)
	return err
}

func (m *merger) merge(from source, data []byte) {
	whole := bytes.LastIndexByte(data, '\n') + 1
	if whole > 0 {
		m.release(from)
		m.emit(from, data[:whole])
	}
	rest := data[whole:]
	if len(rest) == 0 {
		return
	}
	line := m.held[from]
	if line != nil && len(line.data)+len(rest) > maxLine {
		m.release(from)
		line = nil
	}
	if m.isOpen && m.owner == from {
		m.emit(from, rest)
		return
	}
	if line == nil {
		line = &heldLine{}
		m.held[from] = line
	}
	line.data = m.grow(line.data, rest)
}

// grow appends. A long line moves once to a buffer of the full size, which is
// used again: doubling would leave as much garbage as the line is long.
func (m *merger) grow(line, more []byte) []byte {
	const long = 64 << 10
	if size := len(line) + len(more); size > long && cap(line) < maxLine {
		var buffer []byte
		if last := len(m.spare) - 1; last >= 0 {
			buffer, m.spare = m.spare[last], m.spare[:last]
		} else {
			buffer = make([]byte, 0, maxLine)
		}
		line = append(buffer, line...)
	}
	return append(line, more...)
}

// release writes what is held of a source, which leaves its line open.
func (m *merger) release(from source) {
	line := m.held[from]
	if line == nil {
		return
	}
	delete(m.held, from)
	m.emit(from, line.data)
	if cap(line.data) >= maxLine {
		m.spare = append(m.spare, line.data[:0])
	}
}

func (m *merger) end(from source) {
	if m.release(from); m.isOpen && m.owner == from {
		m.emit(from, []byte{'\n'})
	}
}

func (m *merger) emit(from source, data []byte) {
	continues := m.isOpen && m.owner == from
	if m.isOpen && !continues {
		_ = m.out.WriteByte('\n')
	}
	m.owner, m.isOpen = from, data[len(data)-1] != '\n'
	if !m.label || from == self {
		m.pass(data)
		return
	}
	m.prefix = append(strconv.AppendInt(m.prefix[:0], int64(from.locale), 10), ": "...)
	// Appending to the writer's own buffer costs less than two calls a line.
	buffer := m.out.AvailableBuffer()
	for len(data) > 0 {
		size := cmp.Or(bytes.IndexByte(data, '\n')+1, len(data))
		prefix := m.prefix
		if continues {
			prefix, continues = nil, false
		}
		if len(prefix)+size <= cap(buffer)-len(buffer) {
			buffer = append(append(buffer, prefix...), data[:size]...)
		} else {
			_, _ = m.out.Write(buffer)
			_ = m.out.Flush()
			_, _ = m.out.Write(prefix)
			_, _ = m.out.Write(data[:size])
			buffer = m.out.AvailableBuffer()
		}
		data = data[size:]
	}
	_, _ = m.out.Write(buffer)
}

// pass writes data as it is. Flushing first lets a large piece skip the buffer.
func (m *merger) pass(data []byte) {
	if len(data) > bufferSize {
		_ = m.out.Flush()
	}
	_, _ = m.out.Write(data)
}

func (m *merger) flush(idle time.Duration) (again time.Duration, err error) {
	if m.terminal {
		for _, from := range m.holders() {
			line := m.held[from]
			line.showAt = cmp.Or(line.showAt, idle+promptDelay)
			wait := line.showAt - idle
			if wait <= 0 {
				m.release(from)
			} else if again == 0 || wait < again {
				again = wait
			}
		}
	}
	return again, m.out.Flush()
}

func (m *merger) holders() []source {
	return slices.SortedFunc(maps.Keys(m.held), func(a, b source) int {
		return cmp.Or(cmp.Compare(a.locale, b.locale), cmp.Compare(a.stream, b.stream))
	})
}

func (m *merger) close() error {
	for _, from := range m.holders() {
		m.end(from)
	}
	return m.out.Flush()
}
