package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func samples() []Message {
	return []Message{
		&Prepare{Args: []string{"a", "", "\xff"}, Env: []string{"A=b"}, Dir: "/", Probe: true, Describe: true, FindPort: true, Timeout: time.Second, Grace: 1},
		&Ready{Host: "n1", Topology: "{}", Warnings: []string{"w"}, Port: 1},
		&Start{Locales: []Locale{{CPUs: "0-3", Memory: []int{0, 1}, Env: []string{"A"}}}, FirstID: 1, JobSize: 2, JobName: "j", Mapping: "m", Window: 3, InheritStdin: true, Trace: true, ReportBound: true},
		&Bound{Locale: 1, PID: 2, CPUs: "3", Memory: "m"},
		&Chunk{Stream: Stderr, Locale: 1 << 19, Data: []byte("data")},
		&Credit{Stream: Stdin, Bytes: 5},
		&Signal{Signal: syscall.SIGUSR1},
		&Terminate{Delay: 1, Grace: 2},
		&Exited{Locale: 1, Status: 768},
		&Failure{Locale: NoLocale, Code: 125, Text: "t"},
		&Values{Pairs: []string{"k", "v"}},
		&Barrier{Locale: 3},
		&Ping{}, &Quiet{}, &Done{},
	}
}

var sameMessage = cmp.Options{cmpopts.IgnoreUnexported(Chunk{}), cmpopts.EquateEmpty()}

func TestEveryMessageArrivesInOrder(t *testing.T) {
	r, w := io.Pipe()
	conn := NewConn(r, w)
	for _, m := range samples() {
		conn.Send(m)
	}
	for _, want := range samples() {
		got, err := conn.Receive()
		if diff := cmp.Diff(want, got, sameMessage); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	}
	if newMessage(kind(len(samples())+1)) != nil {
		t.Error("a kind of message has no sample")
	}
}

func TestAnOversizedFrameIsRefusedUnread(t *testing.T) {
	_, err := NewConn(strings.NewReader("\x05\xff\xff\xff\xff"), nil).Receive()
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
		f.Add([]byte(Encode(m)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := NewConn(bytes.NewReader(data), nil).Receive()
		if err != nil {
			return
		}
		second, err := NewConn(bytes.NewReader(Encode(first)), nil).Receive()
		if diff := cmp.Diff(first, second, sameMessage); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}
