package pty

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Pty is the agent's end: a pseudo-terminal for one run of one locale.
type Pty struct {
	master *os.File
	// slave stays open, so that the terminal lasts whatever the locale closes.
	slave  *os.File
	send   func(...wire.Message)
	input  chan string
	credit chan struct{} // holds a token for each TerminalOutput on its way
	read   chan struct{} // closed once all output has been sent
	closed chan struct{}
}

// Open makes a terminal, and starts to pass its output on.
func Open(settings wire.Monitoring, send func(...wire.Message)) (*Pty, error) {
	master, slave, err := openPair()
	if err != nil {
		return nil, fmt.Errorf("cannot make a terminal for --interactive: %w; check that /dev/pts is mounted", err)
	}
	p := &Pty{
		master: master, slave: slave, send: send,
		input: make(chan string, wire.TerminalWindow), credit: make(chan struct{}, wire.TerminalWindow),
		read: make(chan struct{}), closed: make(chan struct{}),
	}
	if modes, err := unix.IoctlGetTermios(p.Slave(), unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8
		if !settings.Typed { // a script wants neither its input echoed nor CRLF, in or out
			modes.Iflag |= unix.IGNCR
			modes.Lflag &^= unix.ECHO
			modes.Oflag &^= unix.OPOST
		}
		_ = unix.IoctlSetTermios(p.Slave(), unix.TCSETS, modes)
	}
	p.Handle(&settings.Size)
	send(&wire.TerminalOpened{})
	go p.passOutput()
	go p.passInput()
	return p, nil
}

func openPair() (master, slave *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	master = os.NewFile(uintptr(fd), "terminal")
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		slave, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), flags, 0)
	}
	if err != nil {
		_ = master.Close()
	}
	return master, slave, err
}

// Slave returns the descriptor for the locale, in blocking mode. It stays the Pty's.
func (p *Pty) Slave() int { return int(p.slave.Fd()) }

// Handle takes a message from the Console. It never blocks.
func (p *Pty) Handle(m wire.Monitor) {
	switch m := m.(type) {
	case *wire.TerminalSize:
		_ = unix.IoctlSetWinsize(p.Slave(), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(m.Rows), Col: uint16(m.Columns)})
	case *wire.TerminalCredit:
		select {
		case <-p.credit:
		default:
		}
	case *wire.TerminalInput:
		select {
		case p.input <- m.Data:
		default: // the Console keeps within the window, so there is room
		}
	}
}

func (p *Pty) passOutput() {
	defer close(p.read)
	buffer := make([]byte, wire.MaxTerminalPiece)
	pass := func(n int) {
		p.credit <- struct{}{}
		p.send(&wire.TerminalOutput{Data: string(buffer[:n])})
	}
	for n, err := p.master.Read(buffer); err == nil; n, err = p.master.Read(buffer) {
		pass(n)
	}
	// Close has ended the waiting. Take what is there, which is far less than
	// this unless a process outside the job keeps writing.
	const maxLeft = 1 << 20
	raw, _ := p.master.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		for left := maxLeft; left > 0; {
			n, _ := unix.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			pass(n)
			left -= n
		}
	})
}

func (p *Pty) passInput() {
	for {
		select {
		case <-p.closed:
			return
		case data := <-p.input:
			if data == "" {
				p.repeatEndOfInput()
				return
			}
			_, _ = p.master.WriteString(data)
			p.send(&wire.TerminalCredit{})
		}
	}
}

// repeatEndOfInput types Ctrl-D whenever the locale has read everything. On a
// terminal the end of input counts only once, and is lost in a change of modes.
func (p *Pty) repeatEndOfInput() {
	const interval, controlD = 50 * time.Millisecond, "\x04"
	raw, _ := p.slave.SyscallConn()
	for unread := 0; ; {
		_ = raw.Control(func(fd uintptr) { unread, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) })
		if unread == 0 {
			_, _ = p.master.WriteString(controlD)
		}
		select {
		case <-p.closed:
			return
		case <-time.After(interval):
		}
	}
}

// Close sends the output that is left, and frees the terminal.
func (p *Pty) Close() {
	_ = p.master.SetReadDeadline(time.Unix(1, 0))
	<-p.read
	close(p.closed)
	_, _ = p.master.Close(), p.slave.Close()
}
