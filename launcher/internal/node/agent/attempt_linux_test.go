package agent

import (
	"io"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/link"
)

// The locale has written its abort and gone before anything has read its socket.
func TestAnExitCannotOvertakeItsAbort(t *testing.T) {
	fromAgent, toLauncher := io.Pipe()
	job := wire.JobMap{Name: "job", Hosts: []string{"a"}, Rounds: wire.Rounds([]int{0}), Programs: []int{1}}
	attempt, failure := newAttempt(
		&shared{link: link.New(wire.NewConn(nil, toLauncher), link.Carrier{})},
		&wire.Prepare{Programs: []wire.Program{{}}}, []proc.Command{{}},
		&wire.Start{Job: job.Pack(), Locales: []wire.Locale{{}}, PMI: true, InheritStdin: true})
	if failure != nil {
		t.Fatal(failure)
	}
	socket, err := attempt.openPMI(0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(socket)
	if _, err := syscall.Write(socket, []byte("cmd=abort exitcode=42\n")); err != nil {
		t.Fatal(err)
	}
	attempt.link.Send(attempt.noteExit(1, 0, 1<<8))

	first, err := wire.NewConn(fromAgent, nil).Receive()
	if abort, ok := first.(*wire.Failure); !ok || abort.Code != 42 {
		t.Errorf("the launcher first hears %#v, %v", first, err)
	}
}
