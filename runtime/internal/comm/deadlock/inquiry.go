// Package deadlock finds out whether a whole job waits for something that can
// never happen, such as a collective that one locale will not call.
//
// No time limit can tell that from a slow program. So locale 0 asks every locale,
// down a tree, whether all its goroutines wait for messages, and how many messages
// it has sent and received. If all say yes twice, with the same counts, and these
// add up, then no message is under way and none will ever be sent.
package deadlock

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// The kinds of message. None is urgent, as a locale that is not receiving is not stuck.
const (
	flags = fabric.Hooked | fabric.Uncounted

	kindSuspicion = 1 | flags // up to locale 0
	kindQuestion  = 2 | flags // down from there
	kindReport    = 3 | flags // its answer, for a whole branch; empty if that can go on
	kindVerdict   = 4 | flags // down, with what the locales wait in
)

// restTime bounds how often a job is asked.
const restTime = 100 * time.Millisecond

// State is what a locale's messages are doing.
type State struct {
	fabric.Traffic
	// IsWaiting is set if the locale waits for messages, and for none with a deadline.
	IsWaiting bool
	// Call names what it waits in.
	Call string
}

// Locale is what an inquiry needs of the locale that it runs on.
type Locale struct {
	ID int
	// Tree returns its neighbours. The root, locale 0, has the parent -1.
	Tree  func() (parent int, children []int)
	State func() State
	// Stuck is told what the locales wait in, once it is certain that they always will.
	Stuck func(waits string)
}

// Inquiry is one locale's part in looking for deadlocks.
type Inquiry struct {
	Locale
	port fabric.Port

	// The hooks take this lock, so its holder must not call the port.
	mu         sync.Mutex
	isAsking   bool // locale 0 is
	reports    chan []byte
	anyHasGone bool
	reported   fabric.Traffic
}

// New returns a locale's part, on the port that open makes.
func New(locale Locale, open func(fabric.Hooks) fabric.Port) *Inquiry {
	q := &Inquiry{Locale: locale}
	q.port = open(fabric.Hooks{Message: q.take, Gone: q.noteDeparture})
	return q
}

// Suspect starts an inquiry unless one runs. It does not wait, so a hook may call it.
func (q *Inquiry) Suspect() {
	if parent, _ := q.Tree(); parent >= 0 {
		go func() { q.port.Tell(parent, fabric.Header{Kind: kindSuspicion}, nil) }()
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.isAsking {
		q.isAsking = true
		go q.inquire()
	}
}

func (q *Inquiry) take(_ fabric.Control, from int, header fabric.Header, data []byte) {
	switch header.Kind {
	case kindSuspicion:
		q.Suspect()
	case kindQuestion:
		go func() { q.port.Tell(from, fabric.Header{Kind: kindReport}, q.survey().encode()) }()
	case kindReport:
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.reports != nil {
			q.reports <- data
		}
	case kindVerdict:
		go q.announce(data)
	}
}

// noteDeparture ends the inquiries for good if the tree has lost a branch.
func (q *Inquiry) noteDeparture(_ fabric.Control, member int) {
	if _, children := q.Tree(); slices.Contains(children, member) {
		q.end()
	}
}

// Close ends an inquiry that runs.
func (q *Inquiry) Close() { q.end() }

func (q *Inquiry) end() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.anyHasGone = true; q.reports != nil {
		close(q.reports)
		q.reports = nil
	}
}

func (q *Inquiry) inquire() {
	time.Sleep(restTime)
	if first := q.survey(); first != nil && first.Sent == first.Received {
		if second := q.survey(); second != nil && second.Traffic == first.Traffic {
			q.announce([]byte(strings.Join(second.waits, ", ")))
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isAsking = false
}

// survey returns the report of this locale's branch, or nil if that can go on.
func (q *Inquiry) survey() *report {
	before := q.State()
	if !before.IsWaiting || !IsProcessStuck() || q.State() != before {
		return nil
	}
	_, children := q.Tree()
	reports := make(chan []byte, len(children))
	q.mu.Lock()
	anyHasGone := q.anyHasGone
	q.reports, q.reported = reports, before.Traffic
	if q.mu.Unlock(); anyHasGone {
		return nil
	}
	for _, child := range children {
		q.port.Tell(child, fabric.Header{Kind: kindQuestion}, nil)
	}
	whole := &report{Traffic: before.Traffic}
	if before.Call != "" {
		whole.waits = []string{fmt.Sprintf("locale %d%s%s", q.ID, waitsIn, before.Call)}
	}
	for range children {
		whole = whole.with(decodeReport(<-reports))
	}
	return whole
}

func (q *Inquiry) announce(waits []byte) {
	_, children := q.Tree()
	for _, child := range children {
		q.port.Tell(child, fabric.Header{Kind: kindVerdict}, waits)
	}
	q.mu.Lock()
	reported := q.reported
	q.mu.Unlock()
	// Otherwise another locale has acted on the verdict, and this one has moved on.
	if q.State().Traffic == reported {
		q.Stuck(string(waits))
	}
}

// report describes a branch of the tree in which all locales are stuck.
type report struct {
	fabric.Traffic
	waits []string // a few that differ
}

const (
	mostWaits = 4
	waitsIn   = " is in "
)

func (r *report) with(other *report) *report {
	if r == nil || other == nil {
		return nil
	}
	r.Sent, r.Received = r.Sent+other.Sent, r.Received+other.Received
	for _, wait := range other.waits {
		_, call, _ := strings.Cut(wait, waitsIn)
		if len(r.waits) < mostWaits && !slices.ContainsFunc(r.waits, func(known string) bool { return strings.HasSuffix(known, waitsIn+call) }) {
			r.waits = append(r.waits, wait)
		}
	}
	return r
}

func (r *report) encode() []byte {
	if r == nil {
		return nil
	}
	encoded := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, r.Sent), r.Received)
	for _, wait := range r.waits {
		encoded = fabric.AppendField(encoded, wait)
	}
	return encoded
}

func decodeReport(encoded []byte) *report {
	if len(encoded) == 0 {
		return nil
	}
	r := &report{Traffic: fabric.Traffic{Sent: binary.LittleEndian.Uint64(encoded), Received: binary.LittleEndian.Uint64(encoded[8:])}}
	for rest := encoded[16:]; len(rest) > 0; {
		var wait []byte
		wait, rest = fabric.CutField(rest)
		r.waits = append(r.waits, string(wait))
	}
	return r
}
