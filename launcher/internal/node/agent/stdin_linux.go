package agent

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/link"
)

// stdinFeed writes the launcher's stdin to locale 0. Its pipe outlasts an
// attempt, so that the next reads on where the last stopped.
type stdinFeed struct {
	link    *link.Link
	chunks  chan *wire.Chunk
	readEnd int
}

func newStdinFeed(toLauncher *link.Link) (*stdinFeed, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(ends[1], true)
	// Room for all that the credit allows, so that delivery never blocks.
	room := wire.StdinWindow/new(wire.Chunk).Cost() + 2
	f := &stdinFeed{link: toLauncher, chunks: make(chan *wire.Chunk, room), readEnd: ends[0]}
	toLauncher.SetWindow(wire.StdinWindow)
	go f.run(os.NewFile(uintptr(ends[1]), "stdin"))
	return f, nil
}

func (f *stdinFeed) put(chunk *wire.Chunk) {
	if f != nil {
		f.chunks <- chunk
	}
}

// run ends at the end of the input. While the locale does not read, the launcher
// gets no more credit, and stops reading too.
func (f *stdinFeed) run(pipe *os.File) {
	defer pipe.Close()
	for chunk := range f.chunks {
		if _, err := pipe.Write(chunk.Data); err != nil || len(chunk.Data) == 0 {
			return
		}
		f.link.Credit(wire.Stdin, chunk.Cost())
		chunk.Release()
	}
}
