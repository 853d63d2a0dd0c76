package output

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"
)

// pageSize is the unit of memory for a long line. Growing one slice would
// leave as much garbage as the line is long.
const pageSize = 64 << 10

var sparePages = sync.Pool{New: func() any { return new([pageSize]byte) }}

// unfinishedLine is a source's current line, from its first byte to its newline.
type unfinishedLine struct {
	from source

	// The bytes that are held back: pages, then tail.
	pages []*[pageSize]byte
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
	if l.endsBlock && piece == len(l.tail) {
		piece = bytes.LastIndexByte(l.tail[:piece-1], '\r') + 1
	}
	isBinary := func(b byte) bool { return b < ' ' && strings.IndexByte("\a\b\t\r\x1b", b) < 0 }
	if slices.ContainsFunc(l.tail[:piece], isBinary) {
		return 0
	}
	return piece
}

// hold always leaves the last byte in tail.
func (l *unfinishedLine) hold(data []byte) {
	for len(l.tail)+len(data) > pageSize {
		page := sparePages.Get().(*[pageSize]byte)
		data = data[copy(page[copy(page[:], l.tail):], data):]
		l.pages, l.tail = append(l.pages, page), l.tail[:0]
	}
	l.tail = append(l.tail, data...)
}

// drain passes the held bytes to use, in order, and lets go of them.
func (l *unfinishedLine) drain(use func([]byte)) {
	for _, page := range l.pages {
		use(page[:])
		sparePages.Put(page)
	}
	use(l.tail)
	l.pages, l.tail, l.showAt = nil, l.tail[:0], 0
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
