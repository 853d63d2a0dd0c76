package agent

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// stdinFeed writes the launcher's stdin to locale 0.
type stdinFeed struct {
	conn   *wire.Conn
	chunks chan *wire.Chunk
}

func newStdinFeed(conn *wire.Conn) *stdinFeed {
	// Room for all that the credit allows, so that delivery never blocks.
	room := wire.StdinWindow/new(wire.Chunk).Cost() + 2
	return &stdinFeed{conn: conn, chunks: make(chan *wire.Chunk, room)}
}

// open returns the reading end.
func (f *stdinFeed) open() (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	_ = unix.SetNonblock(ends[1], true)
	go f.run(os.NewFile(uintptr(ends[1]), "stdin"))
	return ends[0], nil
}

// run ends at the end of the input, or when the locale closes its side. The
// launcher then gets no more credit, and stops reading.
func (f *stdinFeed) run(pipe *os.File) {
	defer pipe.Close()
	for chunk := range f.chunks {
		if _, err := pipe.Write(chunk.Data); err != nil || len(chunk.Data) == 0 {
			return
		}
		f.conn.Send(&wire.Credit{Stream: wire.Stdin, Bytes: chunk.Cost()})
		chunk.Release()
	}
}
