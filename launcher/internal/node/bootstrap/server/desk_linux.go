package server

import (
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/node/pollset"
)

// Desk is a PMIx port, and a goroutine that watches it and a server's other sockets.
// It serves one server after another, since a short task takes less time than opening
// and closing these. It lasts as long as the process.
type Desk struct {
	set      *pollset.Set
	listener atomic.Int32 // its descriptor; -1 once closed
	port     int
	server   atomic.Pointer[Server] // nil while the desk is free
	vacant   sync.Mutex             // held while a stranger is turned away from a free desk
}

// OpenDesk returns a desk that works in batches until spawned is closed.
func OpenDesk(spawned <-chan struct{}) (*Desk, error) {
	set, err := pollset.New(spawned)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the locales' PMI sockets: %w", err)
	}
	d := &Desk{set: set}
	if err := d.listen(); err != nil {
		set.Close()
		return nil, fmt.Errorf("cannot open a PMIx port on 127.0.0.1: %w; --pmi none runs without one", err)
	}
	go set.Serve(d.serveReady)
	return d, nil
}

// listen opens the port. PMIx clients speak only TCP.
func (d *Desk) listen() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	const backlog = 1 << 16 // the kernel cuts it to its own limit
	if err = unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback}); err == nil {
		err = unix.Listen(fd, backlog)
	}
	var address unix.Sockaddr
	if err == nil {
		address, err = unix.Getsockname(fd)
	}
	if err == nil {
		err = d.set.Add(fd, 0)
	}
	if err != nil {
		_ = unix.Close(fd)
		return err
	}
	d.listener.Store(int32(fd))
	d.port = address.(*unix.SockaddrInet4).Port
	return nil
}

func (d *Desk) stopListening() {
	if fd := d.listener.Swap(-1); fd >= 0 {
		d.set.Drop(int(fd))
	}
}

// serveReady reports whether there may be more to do.
func (d *Desk) serveReady() bool {
	if s := d.server.Load(); s != nil {
		return s.serveReady()
	}
	// A rank of the next server may connect meanwhile, and must not be turned away.
	d.vacant.Lock()
	defer d.vacant.Unlock()
	if d.server.Load() != nil {
		return true
	}
	stranger, _, err := unix.Accept4(int(d.listener.Load()), unix.SOCK_CLOEXEC)
	return err == nil && unix.Close(stranger) == nil
}

// seat gives a free desk to a server.
func (d *Desk) seat(s *Server) {
	d.vacant.Lock()
	defer d.vacant.Unlock()
	d.server.Store(s)
}
