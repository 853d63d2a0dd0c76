package console

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Console is the launcher's end, for one attempt. Any goroutine may use it.
type Console struct {
	stdin  *os.File
	send   func(...wire.Message)
	warn   func(error)
	credit chan struct{} // holds a token for each TerminalInput on its way
	closed chan struct{}

	mu        sync.Mutex
	attached  bool
	suspended bool
	restore   func() // non-nil while the terminal is raw
}

// New leaves stdin alone until Attach. send leads to the locale's agent.
func New(stdin *os.File, send func(...wire.Message), warn func(error)) *Console {
	return &Console{stdin: stdin, send: send, warn: warn, credit: make(chan struct{}, wire.TerminalWindow), closed: make(chan struct{})}
}

// Typed reports whether the input is a terminal.
func (c *Console) Typed() bool { return isatty.IsTerminal(c.stdin.Fd()) }

// Size returns the size of the user's window, or a usual one.
func (c *Console) Size() wire.TerminalSize {
	if size, err := unix.IoctlGetWinsize(int(c.stdin.Fd()), unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return wire.TerminalSize{Rows: int(size.Row), Columns: int(size.Col)}
	}
	return wire.TerminalSize{Rows: 24, Columns: 80}
}

// Attach starts to pass input and window sizes on.
func (c *Console) Attach() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attached || c.isClosed() {
		return
	}
	// Closing this pipe wakes the reader, which must not take keys that are meant for the shell.
	woken, wake, err := os.Pipe()
	if err != nil {
		c.warn(fmt.Errorf("cannot read stdin: %w", err))
		c.send(&wire.TerminalInput{})
		return
	}
	c.attached = true
	c.takeTerminal()
	go c.passInput(woken)
	go func() {
		defer wake.Close()
		c.passSizes()
	}()
}

func (c *Console) takeTerminal() {
	if c.restore != nil || !c.attached || c.suspended || c.isClosed() || !c.Typed() || c.inBackground() {
		return
	}
	var err error
	if c.restore, err = makeRaw(c.stdin); err != nil {
		c.restore = func() {} // so as not to try again
		c.warn(fmt.Errorf("the terminal stays in line mode, where Ctrl-C ends the job: %w", err))
	}
}

// inBackground reports whether touching the terminal would stop the launcher.
func (c *Console) inBackground() bool {
	group, err := unix.IoctlGetInt(int(c.stdin.Fd()), unix.TIOCGPGRP)
	return err == nil && group != unix.Getpgrp()
}

// awaitForeground then takes the terminal. It gives up if the console is closed.
func (c *Console) awaitForeground() bool {
	const retry = 200 * time.Millisecond
	for c.inBackground() {
		select {
		case <-c.closed:
			return false
		case <-time.After(retry):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.takeTerminal()
	return true
}

func (c *Console) passInput(woken *os.File) {
	defer woken.Close()
	stdin, buffer := int(c.stdin.Fd()), make([]byte, wire.MaxTerminalPiece)
	for c.awaitForeground() {
		ready := []unix.PollFd{{Fd: int32(stdin), Events: unix.POLLIN}, {Fd: int32(woken.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); c.isClosed() {
			return
		} else if err != nil || c.inBackground() {
			continue
		}
		n, err := unix.Read(stdin, buffer)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			continue
		}
		select {
		case c.credit <- struct{}{}:
		case <-c.closed:
			return
		}
		if c.send(&wire.TerminalInput{Data: string(buffer[:max(n, 0)])}); n <= 0 {
			return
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
	if c.suspended = true; c.restore != nil {
		c.restore()
		c.restore = nil
	}
}

// Resume undoes Suspend.
func (c *Console) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.suspended = false
	c.takeTerminal()
}

// Close stops reading, and restores the terminal. It may be called again.
func (c *Console) Close() {
	c.mu.Lock()
	if !c.isClosed() {
		close(c.closed)
	}
	c.mu.Unlock()
	c.Suspend()
}

func (c *Console) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}
