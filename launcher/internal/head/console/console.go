package console

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/head/input"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Console is the launcher's end, for all of a job's attempts. Any goroutine may use it.
type Console struct {
	stdin      *os.File
	warn       func(error)
	credit     chan struct{} // holds a token for each TerminalInput on its way
	reattached chan struct{}
	closed     chan struct{}
	inputEnded atomic.Bool

	mu        sync.Mutex
	send      func(...wire.Message) // nil until the first Attach
	attached  bool
	suspended bool
	restore   func() // non-nil while the terminal is raw
}

// New leaves stdin alone until Attach.
func New(stdin *os.File, warn func(error)) *Console {
	return &Console{
		stdin: stdin, warn: warn,
		credit: make(chan struct{}, wire.TerminalWindow), reattached: make(chan struct{}, 1), closed: make(chan struct{}),
	}
}

// MayAnswer reports whether more input may come, as in answer to a prompt.
func (c *Console) MayAnswer() bool { return !c.inputEnded.Load() }

// Typed reports whether the input is a terminal.
func (c *Console) Typed() bool { return isatty.IsTerminal(c.stdin.Fd()) }

// Size returns the size of the user's window, or a usual one.
func (c *Console) Size() wire.TerminalSize {
	if size, err := unix.IoctlGetWinsize(int(c.stdin.Fd()), unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return wire.TerminalSize{Rows: int(size.Row), Columns: int(size.Col)}
	}
	return wire.TerminalSize{Rows: 24, Columns: 80}
}

// Attach passes input and window sizes on, until Detach. send leads to the locale's
// agent, which is the same in every attempt.
func (c *Console) Attach(send func(...wire.Message)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.send == nil {
		c.send = send
		go c.passInput()
		go c.passSizes()
	}
	c.attached = true
	select {
	case c.reattached <- struct{}{}:
	default:
	}
	go c.takeTerminal() // which may start a process
}

// Detach gives the terminal back, once the locale has ended. Input waits for the next Attach.
func (c *Console) Detach() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attached = false
	c.giveBack()
}

func (c *Console) giveBack() {
	if c.restore != nil {
		c.restore()
		c.restore = nil
	}
}

// takeTerminal reports whether the input is the locale's now, and if so makes a terminal raw.
func (c *Console) takeTerminal() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.attached || c.suspended || c.isClosed() || inBackground(int(c.stdin.Fd())) {
		return false
	}
	if c.restore == nil && c.Typed() {
		var err error
		if c.restore, err = makeRaw(c.stdin); err != nil {
			c.restore = func() {} // so as not to try again
			c.warn(fmt.Errorf("the terminal stays in line mode, where Ctrl-C ends the job: %w", err))
		}
	}
	return true
}

func (c *Console) passInput() {
	defer c.inputEnded.Store(true)
	buffer := make([]byte, wire.MaxTerminalPiece)
	for {
		select {
		case c.credit <- struct{}{}:
		case <-c.closed:
			return
		}
		n, open := c.read(buffer)
		if !open {
			return
		}
		if c.send(&wire.TerminalInput{Data: string(buffer[:n])}); n == 0 {
			return
		}
	}
}

// read waits until the locale has input. It returns 0 at the input's end.
func (c *Console) read(into []byte) (n int, open bool) {
	for {
		n, err := input.File{File: c.stdin, Wanted: c.takeTerminal}.Read(into)
		if !errors.Is(err, input.ErrUnwanted) {
			return n, true
		}
		select {
		case <-c.closed:
			return 0, false
		case <-c.reattached:
		case <-time.After(input.Recheck): // nothing announces a return to the foreground
		}
	}
}

func (c *Console) passSizes() {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for {
		c.send(new(c.Size()))
		select {
		case <-resized:
		case <-c.closed:
			return
		}
	}
}

// Credit tells the agent that one TerminalOutput has been written.
func (c *Console) Credit(wire.Stream, int) { c.send(&wire.TerminalCredit{}) }

// InputTaken takes the agent's TerminalCredit.
func (c *Console) InputTaken() {
	select {
	case <-c.credit:
	default:
	}
}

// Suspend gives the terminal back, for as long as the launcher is stopped.
func (c *Console) Suspend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.suspended = true
	c.giveBack()
}

// Resume undoes Suspend.
func (c *Console) Resume() {
	c.mu.Lock()
	c.suspended = false
	c.mu.Unlock()
	c.takeTerminal()
}

// Close stops reading, and restores the terminal. It may be called again.
func (c *Console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isClosed() {
		close(c.closed)
	}
	c.giveBack()
}

func (c *Console) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}
