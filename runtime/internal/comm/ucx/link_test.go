//go:build cgo && linux

package ucx

import (
	"testing"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

type recorder struct {
	fabric.Receiver
	text string
}

func (r *recorder) Frame(_ int, _ fabric.Header, payload []byte) { r.text += string(payload) }

// TCP never reorders, so only this shows what several rails could do.
func TestFramesAreDeliveredInOrder(t *testing.T) {
	heard := &recorder{}
	l := link{network: &network{receiver: heard}}
	payload := []byte{0}
	for _, number := range []uint32{2, 1, 0, 4, 3} {
		payload[0] = 'a' + byte(number)
		l.receive(envelope{number: number}, payload)
	}
	if heard.text != "abcde" || len(l.ahead) > 0 {
		t.Errorf("heard %q, and %d are left", heard.text, len(l.ahead))
	}
}

func TestOnlyANICThatUCXCanNameIsChosen(t *testing.T) {
	for nic, want := range map[string]string{"lo": "lo", "0000:c1:00.0": "", "": ""} {
		if got := devicesOf(nic); got != want {
			t.Errorf("%q gives %q", nic, got)
		}
	}
}
