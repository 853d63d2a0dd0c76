package pty

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// The only keys that mean anything to a terminal that is set for data.
const (
	// controlD hands over an unfinished line or, where there is none, ends the input.
	controlD = 0x04
	// controlV makes the next byte an ordinary one.
	controlV = 0x16
)

// maxLine is how much of an unfinished line the kernel holds. It drops the rest.
const maxLine = 4095

// setForData makes a terminal pass bytes unchanged, both ways. It stays in line
// mode, since only there can input end.
func setForData(modes *unix.Termios) {
	const disabled = 0
	modes.Iflag &^= unix.ICRNL | unix.IXON
	modes.Lflag &^= unix.ECHO | unix.ISIG
	modes.Oflag &^= unix.OPOST
	for _, key := range []int{unix.VERASE, unix.VKILL, unix.VWERASE, unix.VREPRINT} {
		modes.Cc[key] = disabled
	}
	modes.Cc[unix.VEOF], modes.Cc[unix.VLNEXT] = controlD, controlV
}

// quoter turns data into the keys that deliver it in line mode.
type quoter struct{ lineLength int }

func (q *quoter) quote(data string) (keys []byte) {
	for _, b := range []byte(data) {
		if b == controlD || b == controlV {
			keys = append(keys, controlV)
		}
		keys = append(keys, b)
		if q.lineLength++; b == '\n' {
			q.lineLength = 0
		} else if q.lineLength == maxLine {
			keys, q.lineLength = append(keys, controlD), 0
		}
	}
	return keys
}

func (p *Pty) passInput(typed bool, send func(...wire.Message)) {
	var q quoter
	for data := <-p.input; data != ""; data = <-p.input {
		if typed {
			_, _ = p.master.WriteString(data)
		} else {
			p.writeData(data, &q)
		}
		send(&wire.TerminalCredit{})
	}
	p.repeatEndOfInput()
}

// writeData quotes only in line mode. The kernel applies the mode once it has room
// for the keys, so quoted ones wait for that, in case the locale changes modes.
func (p *Pty) writeData(data string, q *quoter) {
	if keys := q.quote(data); len(keys) > len(data) {
		p.awaitReader()
		if modes, err := unix.IoctlGetTermios(p.Slave(), unix.TCGETS); err == nil && modes.Lflag&unix.ICANON != 0 {
			data = string(keys)
		}
	}
	_, _ = p.master.WriteString(data)
}

// longestPause is between looks at a terminal whose locale is not reading.
const longestPause = 50 * time.Millisecond

// awaitReader returns once the locale has read all that it can. No event says so.
func (p *Pty) awaitReader() {
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, longestPause) {
		if unread, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.Slave()), Events: unix.POLLIN}}, 0); unread == 0 {
			return
		}
		time.Sleep(pause)
	}
}

// repeatEndOfInput types Ctrl-D whenever the locale has read everything. On a
// terminal the end of input counts only once, and is lost in a change of modes.
func (p *Pty) repeatEndOfInput() {
	for {
		p.awaitReader()
		_, _ = p.master.Write([]byte{controlD})
		time.Sleep(longestPause)
	}
}
