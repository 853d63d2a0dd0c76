package agent

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/node/lifecycle"
	"github.com/golaunch/golaunch/launcher/internal/node/pollset"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// pump sends one output stream of all the node's locales to the launcher. Without
// credit it stops reading, so the pipes fill and the writers wait.
type pump struct {
	set    *pollset.Set
	window *wire.Window

	turn   sync.Mutex // held to read a pipe or to close one, also while waiting for credit
	writer *wire.ChunkWriter

	mu   sync.Mutex
	open map[int]*pipe // by descriptor
}

// pipes is one run's part of a pump.
type pipes struct {
	pump *pump
	run  wire.Run
	all  map[int]*pipe // by locale, under the pump's mu
}

type pipe struct {
	run     wire.Run
	locale  int
	fd      int   // closedPipe once it is
	sent    int64 // under the pump's mu
	midLine bool
	widened bool
}

const closedPipe = -1

func startPump(conn *wire.Conn, stream wire.Stream, credit int, spawned <-chan struct{}) (*pump, error) {
	set, err := pollset.New(spawned)
	if err != nil {
		return nil, err
	}
	p := &pump{set: set, window: wire.NewWindow(credit), open: map[int]*pipe{}}
	p.writer = wire.NewChunkWriter(conn, stream, p.window)
	go p.serve()
	return p, nil
}

func (p *pump) serve() {
	events := make([]unix.EpollEvent, 64)
	p.set.Serve(func() bool {
		p.turn.Lock()
		defer p.turn.Unlock()
		ready := p.set.Ready(events)
		for _, event := range ready {
			p.mu.Lock()
			source := p.open[int(event.Fd)]
			p.mu.Unlock()
			if event.Events&unix.EPOLLIN == 0 || p.forward(source, wire.MaxChunk) == 0 {
				p.finish(source)
			}
		}
		return len(ready) > 0
	})
}

func (p *pump) forward(source *pipe, limit int) int {
	size := p.send(source, limit)
	p.mu.Lock()
	defer p.mu.Unlock()
	source.sent += int64(size)
	return size
}

func (p *pump) send(source *pipe, limit int) int {
	buffer := p.writer.Buffer()
	buffer = buffer[:min(limit, len(buffer))]
	if source.widened {
		if waiting := source.waiting(); waiting >= proc.FloodSize {
			size := min(waiting, len(buffer))
			source.midLine = true // for all that is known
			p.writer.SendFrom(source.fd, source.run, source.locale, size)
			return size
		}
	}
	n, _ := unix.Read(source.fd, buffer)
	if n <= 0 {
		return 0
	}
	if n >= proc.FloodSize && !source.widened {
		source.widened = true
		proc.WidenPipe(source.fd, 256<<10)
	}
	source.midLine = buffer[n-1] != '\n'
	p.writer.Send(source.run, source.locale, n)
	return n
}

// waiting is how many bytes are in the pipe.
func (source *pipe) waiting() int {
	size, _ := unix.IoctlGetInt(source.fd, unix.TIOCINQ)
	return size
}

func (p *pump) finish(source *pipe) {
	// The launcher needs the end only to release a last, unfinished line.
	if source.midLine {
		p.writer.Send(source.run, source.locale, 0)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, source.fd)
	p.set.Drop(source.fd)
	source.fd = closedPipe
}

func (p *pump) newPipes(run wire.Run) *pipes { return &pipes{pump: p, run: run, all: map[int]*pipe{}} }

// add returns the writing end of a new pipe for the locale. The reading end may
// block, as it is only read when it is known to be ready.
func (ps *pipes) add(locale int) (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	p := ps.pump
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.set.Add(ends[0], 0); err != nil {
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
		return 0, err
	}
	source := &pipe{run: ps.run, locale: locale, fd: ends[0]}
	p.open[source.fd], ps.all[locale] = source, source
	return ends[1], nil
}

func (ps *pipes) stillOpen() (open []*pipe) {
	ps.pump.mu.Lock()
	defer ps.pump.mu.Unlock()
	for _, source := range ps.all {
		if source.fd != closedPipe {
			open = append(open, source)
		}
	}
	return open
}

// drain empties and closes the pipes. A process outside the job may have been
// handed one, so it takes what is there and does not wait for the end.
func (ps *pipes) drain() {
	p := ps.pump
	p.turn.Lock()
	defer p.turn.Unlock()
	for _, source := range ps.stillOpen() {
		for left := source.waiting(); left > 0; {
			sent := p.forward(source, left)
			if left -= sent; sent == 0 {
				break
			}
		}
		p.finish(source)
	}
}

// closeIfEmpty is drain where that has nothing to send or to wait for.
func (ps *pipes) closeIfEmpty() (closed bool) {
	if len(ps.stillOpen()) == 0 {
		return true
	}
	if !ps.pump.turn.TryLock() {
		return false
	}
	defer ps.pump.turn.Unlock()
	open := ps.stillOpen()
	if slices.ContainsFunc(open, func(source *pipe) bool { return source.midLine || source.waiting() > 0 }) {
		return false
	}
	for _, source := range open {
		ps.pump.finish(source)
	}
	return true
}

func (ps *pipes) addFlow(locales []int, total *lifecycle.Flow) {
	ps.pump.mu.Lock()
	defer ps.pump.mu.Unlock()
	for _, locale := range locales {
		source := ps.all[locale]
		if source == nil { // it has a terminal
			continue
		}
		if total.Sent += source.sent; source.fd != closedPipe {
			state := []unix.PollFd{{Fd: int32(source.fd), Events: unix.POLLIN}}
			_, _ = unix.Poll(state, 0)
			total.Unread = total.Unread || state[0].Revents&unix.POLLIN != 0
			total.Open = total.Open || state[0].Revents&unix.POLLHUP == 0
		}
	}
}
