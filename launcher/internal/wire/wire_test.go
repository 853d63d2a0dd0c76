package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var sameMessage = cmp.Options{cmpopts.IgnoreUnexported(Chunk{}), cmpopts.EquateEmpty()}

func TestEveryMessageArrivesInOrder(t *testing.T) {
	r, w := io.Pipe()
	conn := NewConn(r, w)
	for i, m := range samples() {
		if i%3 == 0 {
			conn.SendLater(func() Frames { return Encode(7, m) })
		} else {
			conn.SendAbout(7, m)
		}
	}
	for _, want := range samples() {
		run, got, err := conn.Receive()
		if diff := cmp.Diff(want, got, sameMessage); run != 7 || err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	}
}

func TestVariablesThatLocalesShareTravelOnce(t *testing.T) {
	const shared = "SHARED=by most"
	sent := &Start{Locales: []Locale{
		{Env: []string{shared, "ID=0"}}, {Env: []string{shared, "ID=1", "MORE="}}, {Env: []string{shared}}, {Env: []string{"OTHER", "ID=1"}},
	}}
	frames := Encode(7, sent)
	if times := bytes.Count(frames, []byte(shared)); times != 1 {
		t.Errorf("it travels %d times", times)
	}
	_, got, err := NewConn(bytes.NewReader(frames), io.Discard).Receive()
	if err != nil || !cmp.Equal(got, Message(sent), sameMessage) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnOversizedFrameIsRefusedUnread(t *testing.T) {
	_, _, err := NewConn(strings.NewReader("\x05\xff\xff\xff\xff12345678"), nil).Receive()
	if err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Error(err)
	}
}

func TestGreeting(t *testing.T) {
	var stream bytes.Buffer
	stream.WriteString("motd\r\n" + strings.Repeat("x", 10000))
	if err := Greet(&stream, 7); err != nil {
		t.Fatal(err)
	}
	stream.WriteString("rest")
	reader := bufio.NewReader(&stream)
	node, err := AwaitGreeting(reader)
	if rest, _ := io.ReadAll(reader); node != 7 || err != nil || string(rest) != "rest" {
		t.Errorf("node %d, error %v, then %q", node, err, rest)
	}
	if _, err := AwaitGreeting(bufio.NewReader(strings.NewReader("bye\n"))); !errors.Is(err, ErrNoGreeting) {
		t.Error(err)
	}
	if _, err := AwaitGreeting(bufio.NewReader(strings.NewReader(strings.Repeat("y\n", maxNoise)))); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Error(err)
	}
}

func FuzzReceive(f *testing.F) {
	for _, m := range samples() {
		f.Add([]byte(Encode(7, m)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, first, err := NewConn(bytes.NewReader(data), nil).Receive()
		if err != nil {
			return
		}
		_, second, err := NewConn(bytes.NewReader(Encode(7, first)), nil).Receive()
		if diff := cmp.Diff(first, second, sameMessage); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func TestASenderNeverPassesItsCredit(t *testing.T) {
	for _, credit := range []int{4 << 10, 16 << 10, 64 << 10, 100_000, 2 << 20} {
		window, sent := NewWindow(credit), 0
		writer := NewChunkWriter(NewConn(strings.NewReader(""), io.Discard), Stdout, window)
		for window.credit > credit/2 {
			size := len(writer.Buffer())
			writer.Send(NoRun, 0, size)
			sent += size
		}
		if sent > credit || sent < credit/3 {
			t.Errorf("%d bytes were sent on a credit of %d", sent, credit)
		}
	}
}
