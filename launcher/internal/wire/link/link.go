// Package link keeps one connection between the launcher and an agent healthy,
// at either end: it pings, notices silence, and returns credit for streams.
package link

import (
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Link is one end of a connection.
type Link struct {
	*wire.Conn
	carrier Carrier

	heard         atomic.Bool
	peerIsStopped atomic.Bool

	mu         sync.Mutex
	creditStep int
	owed       [wire.NumStreams]int
}

// Carrier is what a connection runs over, as far as this end can reach it. It
// serves to tell a stopped peer from a lost one.
type Carrier struct {
	Socket net.Conn // a TCP connection to the peer
	Pipe   *os.File // the input of a program that passes the bytes on, such as ssh
}

// New wraps a connection.
func New(conn *wire.Conn, carrier Carrier) *Link { return &Link{Conn: conn, carrier: carrier} }

// Receive returns the next message, and the run that it is about. Only one goroutine
// may call it.
func (l *Link) Receive() (wire.Run, wire.Message, error) {
	run, m, err := l.Conn.Receive()
	if err != nil {
		return run, nil, err
	}
	l.heard.Store(true)
	switch m := m.(type) {
	case *wire.Suspend:
		l.peerIsStopped.Store(true)
	case *wire.Resume:
		l.peerIsStopped.Store(false)
	case *wire.Paused:
		l.peerIsStopped.Store(m.Stopped)
	}
	return run, m, nil
}

// Heard reports whether the peer has shown life since the last call. One that
// has said that it stops cannot speak, so its host's kernel answers for it.
func (l *Link) Heard() bool {
	return l.heard.Swap(false) || l.peerIsStopped.Load() && hostAnswers(l.carrier.Socket)
}

// SetWindow gives the credit that the peer starts each stream with.
func (l *Link) SetWindow(credit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.creditStep = credit / 4
}

// Credit notes that a received chunk has been dealt with, and tells the peer
// once enough has added up to be worth a message.
func (l *Link) Credit(stream wire.Stream, cost int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.owed[stream] += cost; l.owed[stream] >= l.creditStep {
		l.Send(&wire.Credit{Stream: stream, Bytes: l.owed[stream]})
		l.owed[stream] = 0
	}
}
