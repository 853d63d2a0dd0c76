package pty

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Screen passes one attempt's output on.
type Screen struct {
	pty  *Pty
	send func(...wire.Message)
	read chan struct{} // closed once all output has been sent
}

func (p *Pty) newScreen(send func(...wire.Message)) *Screen {
	s := &Screen{pty: p, send: send, read: make(chan struct{})}
	_ = p.master.SetReadDeadline(time.Time{})
	go s.passOutput()
	return s
}

func (s *Screen) passOutput() {
	defer close(s.read)
	master, buffer := s.pty.master, make([]byte, wire.MaxTerminalPiece)
	pass := func(n int) {
		s.pty.credit <- struct{}{}
		s.send(&wire.TerminalOutput{Data: string(buffer[:n])})
	}
	for n, err := master.Read(buffer); err == nil; n, err = master.Read(buffer) {
		pass(n)
	}
	// Close has ended the waiting. Take what is there, which is far less than
	// this unless a process outside the job keeps writing.
	const maxLeft = 1 << 20
	raw, _ := master.SyscallConn()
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

// Close sends the output that is left.
func (s *Screen) Close() {
	_ = s.pty.master.SetReadDeadline(time.Unix(1, 0))
	<-s.read
}
