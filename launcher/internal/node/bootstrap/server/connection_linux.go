package server

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

const (
	readSize = 16 << 10
	// maxBacklog is how much a process may leave unread before the next reply.
	maxBacklog = 4 << 20
)

// connection is one process's socket. Its methods need the server's lock.
type connection struct {
	server *Server
	fd     int
	name   string // for errors
	locale int    // wire.NoLocale until it is known
	codec  interface{ Feed([]byte) error }
	closed bool

	backlog []byte   // replies that the socket had no room for
	writer  *os.File // set while a goroutine writes the backlog
}

// adopt takes over a socket.
func (s *Server) adopt(fd int) (*connection, error) {
	err := os.ErrClosed
	if !s.closed {
		err = s.desk.set.Add(fd, 0)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	c := &connection{server: s, fd: fd, locale: wire.NoLocale}
	s.connections[fd] = c
	return c, nil
}

// read serves what one read brings, and reports whether there may be more.
func (c *connection) read() bool {
	s := c.server
	if s.buffer == nil {
		s.buffer = make([]byte, readSize)
	}
	n, _, err := unix.Recvfrom(c.fd, s.buffer, unix.MSG_DONTWAIT)
	switch {
	case errors.Is(err, unix.EAGAIN):
		return false
	case err != nil || n == 0:
		c.hangUp()
	default:
		if err := c.codec.Feed(s.buffer[:n]); err != nil {
			c.reject(err)
		}
	}
	return !c.closed
}

// drain serves what is waiting. It is bounded, as a child may still be writing.
func (c *connection) drain() {
	const maxReads = 512
	for i := 0; i < maxReads && !c.closed && c.read(); i++ {
		continue
	}
}

// Reply sends bytes without blocking. If the process has gone they are dropped,
// and the connection stays until its last requests have been read.
func (c *connection) Reply(reply []byte) {
	switch {
	case c.closed:
	case len(c.backlog) > maxBacklog:
		c.reject(errors.New("it sends requests but does not read the replies"))
	case c.writer != nil:
		c.backlog = append(c.backlog, reply...)
	default:
		n, err := unix.SendmsgN(c.fd, reply, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		if errors.Is(err, unix.EAGAIN) || err == nil && n < len(reply) {
			c.startWriter(reply[max(n, 0):])
		}
	}
}

func (c *connection) startWriter(rest []byte) {
	fd, err := unix.FcntlInt(uintptr(c.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		c.reject(fmt.Errorf("no descriptor is left for a long reply: %w", err))
		return
	}
	_ = unix.SetNonblock(fd, true) // so that Close interrupts a write
	writer := os.NewFile(uintptr(fd), c.name)
	c.writer = writer
	first := append([]byte(nil), rest...)
	c.server.running.Go(func() {
		for data := first; len(data) > 0; data = c.nextBacklog() {
			_, _ = writer.Write(data)
		}
	})
}

// nextBacklog takes the lock, and ends the writer's turn if nothing is left.
func (c *connection) nextBacklog() (data []byte) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if data, c.backlog = c.backlog, nil; len(data) == 0 {
		_ = c.writer.Close()
		c.writer = nil
	}
	return data
}

// Fail ends the job, in the name of the connection's locale.
func (c *connection) Fail(code int, text string) {
	c.server.config.Send(&wire.Failure{Locale: c.locale, Code: code, Text: text})
}

// Identify tells whose the connection is.
func (c *connection) Identify(locale int) {
	c.locale = locale
	c.server.byLocale[locale] = append(slices.DeleteFunc(c.server.byLocale[locale], (*connection).Closed), c)
}

// Closed reports whether the connection has ended.
func (c *connection) Closed() bool { return c.closed }

// reject hangs up. Only a locale's misuse fails the job, never a stranger's.
func (c *connection) reject(cause error) {
	if !c.closed && c.locale != wire.NoLocale {
		c.Fail(exit.Broken, fmt.Sprintf("misused %s: %v", c.name, cause))
	}
	c.hangUp()
}

func (c *connection) hangUp() {
	if c.closed {
		return
	}
	c.closed, c.backlog = true, nil
	c.server.releaseAbortWithCode(c.locale)
	if c.writer != nil {
		_ = c.writer.Close()
	}
	delete(c.server.connections, c.fd)
	c.server.desk.set.Drop(c.fd)
}
