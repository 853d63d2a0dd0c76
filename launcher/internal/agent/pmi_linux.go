package agent

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/pmi"
	"github.com/golaunch/golaunch/launcher/internal/pollset"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// pmiService connects the PMI engine to the locales' sockets and the launcher.
type pmiService struct {
	conn    *wire.Conn
	set     *pollset.Set
	firstID int

	mu      sync.Mutex
	server  *pmi.Server
	sockets map[int]int // descriptor by local id
	events  []unix.EpollEvent
	buffer  []byte
}

func startPMI(conn *wire.Conn, plan *wire.Start, spawned <-chan struct{}) (*pmiService, error) {
	set, err := pollset.New(spawned)
	if err != nil {
		return nil, err
	}
	s := &pmiService{
		conn: conn, set: set, firstID: plan.FirstID,
		server:  pmi.NewServer(plan.JobName, plan.JobSize, len(plan.Locales), plan.Mapping),
		sockets: map[int]int{},
		events:  make([]unix.EpollEvent, len(plan.Locales)),
		buffer:  make([]byte, contract.PMIMaxLine),
	}
	go set.Serve(s.catchUp)
	return s, nil
}

// open returns the locale's end of a new socket.
func (s *pmiService) open(local int) (int, error) {
	ends, err := proc.SocketPair()
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.set.Add(ends[0], local); err != nil {
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
		return 0, err
	}
	s.sockets[local] = ends[0]
	return ends[1], nil
}

// catchUp serves the requests that are waiting, and reports if there were any.
func (s *pmiService) catchUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ready := s.set.Ready(s.events)
	for _, event := range ready {
		s.serve(int(event.Pad), int(event.Fd))
	}
	return len(ready) > 0
}

func (s *pmiService) serve(local, fd int) {
	n, _ := unix.Read(fd, s.buffer)
	if n <= 0 {
		s.hangUp(local)
		return
	}
	id := s.firstID + local
	effects, err := s.server.Feed(local, s.buffer[:n])
	if len(effects.Puts) > 0 {
		s.conn.Send(&wire.Values{Pairs: effects.Puts})
	}
	if effects.Entered {
		s.conn.Send(&wire.Barrier{Locale: id})
	}
	if effects.Aborted {
		s.conn.Send(&wire.Failure{Locale: id, Code: effects.Code, Text: fmt.Sprintf("aborted the job with code %d", effects.Code)})
	}
	if err != nil {
		s.reject(local, err)
		return
	}
	s.reply(local, effects.Reply)
}

func (s *pmiService) reply(local int, reply []byte) {
	fd, open := s.sockets[local]
	if !open || len(reply) == 0 {
		return
	}
	n, err := unix.SendmsgN(fd, reply, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if errors.Is(err, unix.EAGAIN) || err == nil && n < len(reply) {
		s.reject(local, errors.New("it sends requests but does not read the replies"))
	}
}

func (s *pmiService) reject(local int, cause error) {
	s.conn.Send(&wire.Failure{Locale: s.firstID + local, Code: exit.Broken, Text: fmt.Sprintf("misused descriptor %d, its PMI_FD: %v", contract.PMIFD, cause)})
	s.hangUp(local)
}

func (s *pmiService) hangUp(local int) {
	s.set.Drop(s.sockets[local])
	delete(s.sockets, local)
}

func (s *pmiService) store(pairs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.server.Store(pairs)
}

func (s *pmiService) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := s.server.Release()
	for local := range s.sockets {
		s.reply(local, reply)
	}
}
