package wire

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A change to these bytes needs a new Version.
func TestWatchMessagesKeepTheirBytes(t *testing.T) {
	samples := []struct {
		message Watch
		want    string
	}{
		{&Inspect{Serial: 3, Stacks: true}, "60000000020602"},
		{&States{Serial: 1, Locales: []State{{2, 3, "p", "s", 4, 5, "w"}}}, "610000000c0202040602700273080a0277"},
		{&Stacks{Serial: 1, Locales: []Stack{{2, []string{"f"}, "p"}}}, "62000000080202040202660270"},
		{&Usages{Locales: []Usage{{1, 2, 3, 4, 5, 6, "c"}}}, "630000000902020406080a0c0263"},
		{&Postmortem{Locale: 2, OutOfMemory: true, Traceback: "t"}, "640000000404020274"},
		{&TerminalOpened{}, "6500000000"},
		{&TerminalClosed{}, "6600000000"},
		{&TerminalOutput{Data: "o"}, "6700000002026f"},
		{&TerminalInput{Data: "i"}, "68000000020269"},
		{&TerminalCredit{}, "6900000000"},
		{&TerminalSize{Rows: 1, Columns: 2}, "6a000000020204"},
	}
	for _, sample := range samples {
		frame := Encode(sample.message)
		back, err := NewConn(bytes.NewReader(frame), nil).Receive()
		if got := hex.EncodeToString(frame); got != sample.want || err != nil || !cmp.Equal(Message(sample.message), back) {
			t.Errorf("%T is %s, not %s, and reads back as %+v, %v", sample.message, got, sample.want, back, err)
		}
	}
	if newWatchMessage(kindInspect+kind(len(samples))) != nil {
		t.Error("a kind of message has no sample")
	}
}
