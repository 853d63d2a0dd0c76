package output

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"
)

// A line that is longer than longLine is held in pages, which are used again.
// Growing one slice would leave as much garbage as the line is long.
const (
	longLine = 96 << 10
	pageSize = 256 << 10
)

var sparePages = sync.Pool{New: func() any { return new([pageSize]byte) }}

func takePage() []byte { return sparePages.Get().(*[pageSize]byte)[:0] }

// unfinishedLine is a source's current line, from its first byte to its newline.
type unfinishedLine struct {
	from source

	// The bytes that are held back: full pages, then tail.
	pages [][]byte
	tail  []byte

	partlyShown bool
	hasReturn   bool // it holds a carriage return
	isBar       bool // it has been judged a progress bar
	// endsBlock is set when the held bytes seem to be there only because the
	// program's buffer was full. burst counts the bytes since that last held.
	endsBlock bool
	burst     int
	// showAt is the sink's idle time at which to show the held bytes, or 0. A busy
	// terminal delays the rest of a line, which must not make it look like a prompt.
	showAt time.Duration
}

func (l *unfinishedLine) size() int { return len(l.pages)*pageSize + len(l.tail) }

// barPiece returns how much of tail is a progress bar's finished pieces: text,
// up to a carriage return that is not just half of a CRLF at the end of a block.
func (l *unfinishedLine) barPiece() int {
	piece := bytes.LastIndexByte(l.tail, '\r') + 1
	if l.endsBlock && piece > 0 && piece == len(l.tail) {
		piece = bytes.LastIndexByte(l.tail[:piece-1], '\r') + 1
	}
	// All of the line counts, since a few random bytes can pass for text.
	if piece == 0 || isBinary(l.tail) || slices.ContainsFunc(l.pages, isBinary) {
		return 0
	}
	return piece
}

// isBinary reports whether data has a control character that no bar would use.
func isBinary(data []byte) bool {
	return slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && strings.IndexByte("\a\b\t\r\x1b", b) < 0 })
}

// hold always leaves the last byte in tail.
func (l *unfinishedLine) hold(data []byte) {
	if len(l.tail)+len(data) > longLine && cap(l.tail) < pageSize {
		l.tail = append(takePage(), l.tail...)
	}
	for len(l.tail)+len(data) > pageSize {
		room := pageSize - len(l.tail)
		l.pages = append(l.pages, append(l.tail, data[:room]...))
		l.tail, data = takePage(), data[room:]
	}
	l.tail = append(l.tail, data...)
}

// drain passes the held bytes to use, in order, and lets go of them.
func (l *unfinishedLine) drain(use func([]byte)) {
	for _, page := range append(l.pages, l.tail) {
		if use(page); cap(page) == pageSize {
			sparePages.Put((*[pageSize]byte)(page[:pageSize]))
		}
	}
	l.pages, l.tail, l.showAt = nil, nil, 0
}

// judgeWrite sets endsBlock, given the size of the chunk that was just held.
//
// A program that writes to a pipe through a buffer sends blocks, which end in
// mid-line. C's are multiples of 4096 bytes. Python's fall a few bytes short or
// long, so there the last character decides.
func (l *unfinishedLine) judgeWrite(size int) {
	const block, slack = 4096, 256
	asksForInput := func() bool {
		text := bytes.TrimRight(l.tail, " ")
		return len(text) > 0 && bytes.IndexByte([]byte(":?>$#)]"), text[len(text)-1]) >= 0
	}
	isBlock := func(size int) bool {
		return size%block == 0 || size > slack && (size+slack)%block < 2*slack && !asksForInput()
	}
	l.burst += size
	if l.endsBlock = isBlock(size) || isBlock(l.burst); l.endsBlock {
		l.burst = 0
	}
}
