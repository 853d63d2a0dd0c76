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
		"4000000005000000000000000702026b0276":         &Pairs{Pairs: []Pair{{Key: "k", Value: "v"}}},
		"41000000000000000000000007":                   &StoreFull{},
		"42000000090000000000000007026704020402020402": &Arrive{Fence: group, Locales: []int{2}, Collect: true},
		"430000000700000000000000070267040204020e":     &Release{Fence: group, Serial: 7},
		"4400000004000000000000000702060264":           &Postings{Postings: []Posting{{Locale: 3, Data: "d"}}},
		"450000000100000000000000070a":                 &Fetch{Locale: 5},
		"470000000100000000000000070e":                 &Mismatch{Locale: 7},
		"46000000020000000000000007020c":               &Stale{Locales: []int{6}},
	}
	for want, message := range samples {
		frame := Encode(7, message)
		if got := hex.EncodeToString(frame); got != want {
			t.Errorf("%T is %s, not %s", message, got, want)
		}
		_, back, err := NewConn(bytes.NewReader(frame), nil).Receive()
		if diff := cmp.Diff(Message(message), back); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	if newBootstrapMessage(kindPairs+kind(len(samples))) != nil {
		t.Error("a kind of message has no sample")
	}
}
