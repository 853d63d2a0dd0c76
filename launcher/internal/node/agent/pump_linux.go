package agent

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/node/pollset"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// pump sends one output stream of all the locales to the launcher. Without
// credit it stops reading, so the pipes fill and the writers wait.
type pump struct {
	set    *pollset.Set
	writer *wire.ChunkWriter
	done   chan struct{}

	mu    sync.Mutex
	pipes map[int]*pipe // by descriptor
	sent  map[int]int64 // bytes by locale
}

type pipe struct {
	fd, locale int
	midLine    bool
	widened    bool
}

func startPump(conn *wire.Conn, stream wire.Stream, window *wire.Window, spawned <-chan struct{}) (*pump, error) {
	set, err := pollset.New(spawned)
	if err != nil {
		return nil, err
	}
	p := &pump{set: set, writer: wire.NewChunkWriter(conn, stream, window), done: make(chan struct{}), pipes: map[int]*pipe{}, sent: map[int]int64{}}
	go p.run()
	return p, nil
}

// open returns the writing end of a new pipe for the locale. The reading end
// may block, as it is only read when it is known to be ready.
func (p *pump) open(locale int) (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.set.Add(ends[0], 0); err != nil {
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
		return 0, err
	}
	p.pipes[ends[0]] = &pipe{fd: ends[0], locale: locale}
	return ends[1], nil
}

func (p *pump) run() {
	defer close(p.done)
	events := make([]unix.EpollEvent, 64)
	p.set.Serve(func() bool {
		ready := p.set.Ready(events)
		for _, event := range ready {
			p.mu.Lock()
			source := p.pipes[int(event.Fd)]
			p.mu.Unlock()
			if event.Events&unix.EPOLLIN == 0 || p.forward(source, wire.MaxChunk) == 0 {
				p.finish(source)
			}
		}
		return len(ready) > 0
	})
	// A process outside the job may have been handed a pipe, so take what is
	// there and do not wait for the end.
	for _, source := range p.pipes {
		for left, _ := unix.IoctlGetInt(source.fd, unix.TIOCINQ); left > 0; {
			sent := p.forward(source, left)
			if left -= sent; sent == 0 {
				break
			}
		}
		p.finish(source)
	}
}

func (p *pump) forward(source *pipe, limit int) int {
	size := p.send(source, limit)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent[source.locale] += int64(size)
	return size
}

func (p *pump) send(source *pipe, limit int) int {
	buffer := p.writer.Buffer()
	buffer = buffer[:min(limit, len(buffer))]
	if source.widened {
		if waiting, _ := unix.IoctlGetInt(source.fd, unix.TIOCINQ); waiting >= proc.FloodSize {
			size := min(waiting, len(buffer))
			source.midLine = true // for all that is known
			p.writer.SendFrom(source.fd, source.locale, size)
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
	p.writer.Send(source.locale, n)
	return n
}

func (p *pump) finish(source *pipe) {
	// The launcher needs the end only to release a last, unfinished line.
	if source.midLine {
		p.writer.Send(source.locale, 0)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.pipes, source.fd)
	p.set.Drop(source.fd)
}

// stop has the pump empty its pipes and close done. No spawner may be left.
func (p *pump) stop() { p.set.Stop() }

// close frees the pump, once it is done.
func (p *pump) close() { p.set.Close() }

// flow is the state of some locales' output.
type flow struct {
	sent   int64
	unread bool // bytes wait in a pipe, so its writers may be held up
	open   bool // a process still has a pipe's writing end
}

func (p *pump) addFlow(locales map[int]bool, total *flow) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for locale := range locales {
		total.sent += p.sent[locale]
	}
	for _, source := range p.pipes {
		if locales[source.locale] {
			state := []unix.PollFd{{Fd: int32(source.fd), Events: unix.POLLIN}}
			_, _ = unix.Poll(state, 0)
			total.unread = total.unread || state[0].Revents&unix.POLLIN != 0
			total.open = total.open || state[0].Revents&unix.POLLHUP == 0
		}
	}
}
