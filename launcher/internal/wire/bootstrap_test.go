package wire

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A change to these bytes needs a new Version.
func TestBootstrapMessagesKeepTheirBytes(t *testing.T) {
	group := Fence{Name: "g", Members: []int{1, 2}, PMIx: true}
	samples := map[string]Bootstrap{
		"400000000502026b0276":         &Pairs{Pairs: []Pair{{Key: "k", Value: "v"}}},
		"4100000000":                   &StoreFull{},
		"4200000009026704020402020402": &Arrive{Fence: group, Locales: []int{2}, Collect: true},
		"43000000070267040204020e":     &Release{Fence: group, Serial: 7},
		"440000000402060264":           &Postings{Postings: []Posting{{Locale: 3, Data: "d"}}},
		"45000000010a":                 &Fetch{Locale: 5},
		"47000000010e":                 &Mismatch{Locale: 7},
		"4600000002020c":               &Stale{Locales: []int{6}},
	}
	for want, message := range samples {
		frame := Encode(message)
		if got := hex.EncodeToString(frame); got != want {
			t.Errorf("%T is %s, not %s", message, got, want)
		}
		back, err := NewConn(bytes.NewReader(frame), nil).Receive()
		if diff := cmp.Diff(Message(message), back); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	if newBootstrapMessage(kindPairs+kind(len(samples))) != nil {
		t.Error("a kind of message has no sample")
	}
}
