package link

import (
	"net"
	"testing"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

func TestTheDefaultPulseBearsAnOutageAndNamesALostNodeInTime(t *testing.T) {
	pulse := NewPulse(8*time.Second, true)
	// TCP's sixth try comes 12.6 s after its first, which is up to a ping later.
	if least := time.Duration(pulse.SilentTicks) * pulse.Interval; least < 12600*time.Millisecond || least+pulse.Interval > 14500*time.Millisecond {
		t.Errorf("a node is given up after %v, or up to %v more", least, pulse.Interval)
	}
}

func TestAPulseIsNeverShorterThanTheTimeoutOrMuchLonger(t *testing.T) {
	for _, timeout := range []time.Duration{100 * time.Millisecond, time.Second, time.Minute, time.Hour} {
		for _, overNetwork := range []bool{false, true} {
			pulse := NewPulse(timeout, overNetwork)
			if least := time.Duration(pulse.SilentTicks) * pulse.Interval; least < timeout || least > timeout+maxRetryAllowance {
				t.Errorf("a timeout of %v gives %+v", timeout, pulse)
			}
		}
	}
}

func TestCreditGoesBackInSteps(t *testing.T) {
	near, far := net.Pipe()
	l := New(wire.NewConn(near, near), Carrier{})
	l.SetWindow(4000)
	for range 5 {
		l.Credit(wire.Stderr, 300)
	}
	_, m, err := wire.NewConn(far, far).Receive()
	if credit, ok := m.(*wire.Credit); !ok || *credit != (wire.Credit{Stream: wire.Stderr, Bytes: 1200}) {
		t.Errorf("got %#v, %v", m, err)
	}
}
