package shm

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Network is the fabric.Network of one node.
type Network struct {
	address  []byte
	listener int
	events   int // an epoll set of the listener and all sockets

	self     fabric.Member
	receiver fabric.Receiver
	links    map[int]*link // by peer
	sockets  map[int]*link // by descriptor; nil until its hello
	open     []*link
	failed   []*link // for Check to report
	deaf     error   // why no more peers can connect
}

// Listen returns a Network that co-locales can connect to at once.
func Listen() (*Network, error) {
	n := &Network{address: make([]byte, 12), listener: -1, events: -1, links: map[int]*link{}, sockets: map[int]*link{}}
	_, _ = rand.Read(n.address) // it never fails
	var err error
	if n.events, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err == nil {
		n.listener, err = newSocket()
	}
	if err == nil {
		err = cmp.Or(unix.Bind(n.listener, abstract(n.address)), unix.Listen(n.listener, math.MaxInt16), n.watch(n.listener, nil))
	}
	if err != nil {
		n.Close()
		return nil, fmt.Errorf("listening for co-locales: %w", err)
	}
	return n, nil
}

// Scope is the same for the processes whose sockets can reach each other.
func Scope() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return fmt.Sprint(string(boot), namespace, os.Geteuid())
}

// Address implements fabric.Network.
func (n *Network) Address() []byte { return n.address }

// Descriptor implements fabric.Network.
func (n *Network) Descriptor() int { return n.events }

// Start implements fabric.Network.
func (n *Network) Start(self fabric.Member, receiver fabric.Receiver) {
	n.self, n.receiver = self, receiver
	allowLoans()
}

// Connect implements fabric.Network.
func (n *Network) Connect(peer int, address []byte) fabric.Link {
	l := n.link(peer)
	if l.failure == nil {
		if err := cmp.Or(l.dial(address), n.deaf); err != nil {
			n.fail(l, err)
			n.receiver.Wake()
		}
	}
	return l
}

func (n *Network) link(peer int) *link {
	if n.links[peer] == nil {
		l := &link{network: n, peer: peer, outSocket: -1, inSocket: -1, passed: map[uint64]int{}}
		n.links[peer], n.open = l, append(n.open, l)
	}
	return n.links[peer]
}

// Poll implements fabric.Network.
func (n *Network) Poll() (delivered bool) {
	for _, l := range n.open {
		delivered = l.Poll() || delivered
	}
	return delivered
}

// Arm implements fabric.Network.
func (n *Network) Arm(interest fabric.Interest) bool {
	for _, l := range n.open {
		l.arm(interest)
	}
	return true
}

// Check implements fabric.Network.
func (n *Network) Check() {
	// A peer may have connected, sent and ended since the last look, so a loss
	// is reported only after every socket has been read.
	for n.readSockets() {
	}
	failed := n.failed
	n.failed = nil
	for _, l := range failed {
		for l.Poll() {
		}
		l.close()
		n.open = slices.DeleteFunc(n.open, func(other *link) bool { return other == l })
		n.receiver.Lost(l.peer, l.failure)
	}
}

// readSockets reports whether any had news.
func (n *Network) readSockets() bool {
	var events [32]unix.EpollEvent
	count, err := unix.EpollWait(n.events, events[:], 0)
	for _, event := range events[:max(count, 0)] {
		if fd := int(event.Fd); fd == n.listener {
			n.accept()
		} else if l, watched := n.sockets[fd]; watched {
			n.read(fd, l)
		}
	}
	return count > 0 || errors.Is(err, unix.EINTR)
}

func (n *Network) accept() {
	fd, _, err := unix.Accept4(n.listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if err == nil {
		if !isOwnUser(fd) {
			_ = unix.Close(fd)
		} else if err = n.watch(fd, nil); err != nil {
			_ = unix.Close(fd)
		}
	}
	if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.ECONNABORTED) {
		n.stopListening(err)
	}
}

// stopListening fails the links that can now never be completed, at both ends.
func (n *Network) stopListening(cause error) {
	n.deaf = fmt.Errorf("locale %d cannot take its connection: %w; check ulimit -n", n.self.ID, cause)
	n.hangUp(&n.listener)
	for _, l := range n.open {
		if l.in.ring == nil {
			n.fail(l, n.deaf)
		}
	}
}

const helloBytes = 1 + len(fabric.Secret{}) + 4

func (n *Network) read(socket int, l *link) {
	packet, fd, err := receive(socket, make([]byte, helloBytes))
	defer closeIfOpen(&fd)
	switch {
	case err == nil && packet == nil:
	case l == nil:
		if !n.greet(socket, packet, &fd) {
			n.hangUp(&socket)
		}
	case err != nil:
		n.unwatch(socket)
		n.fail(l, errEnded)
	case packet[0] == packetSegment:
		name := binary.LittleEndian.Uint64(packet[1:])
		replaced := l.takePassed(name)
		l.passed[name], fd = fd, replaced
	}
}

// greet takes the ring out of a member's hello.
func (n *Network) greet(socket int, hello []byte, ring *int) bool {
	if len(hello) != helloBytes || hello[0] != packetHello || subtle.ConstantTimeCompare(hello[1:helloBytes-4], n.self.Secret[:]) != 1 {
		return false
	}
	l := n.link(int(binary.LittleEndian.Uint32(hello[helloBytes-4:])))
	if !slices.Contains(n.open, l) {
		return false
	}
	segment, err := mapReceived(ring, ringBytes)
	if err != nil {
		n.fail(l, err)
		return false
	}
	segment.Seal()
	l.in.ring, l.inSocket, n.sockets[socket] = l.adopt(segment), socket, l
	l.pid = peerPID(socket)
	return true
}

// mapReceived takes over a descriptor that should have come with a packet.
func mapReceived(fd *int, size int) (*Segment, error) {
	if *fd < 0 {
		return nil, errors.New("its shared memory did not arrive; check ulimit -n")
	}
	defer func() { *fd = -1 }()
	return mapSegment(*fd, size)
}

func (n *Network) fail(l *link, cause error) {
	if l.failure == nil {
		l.failure, n.failed = cause, append(n.failed, l)
	}
}

// Pass gives a segment to a peer that is connected.
func (n *Network) Pass(peer int, name uint64, segment *Segment) error {
	l := n.link(peer)
	if l.failure != nil {
		return l.failure
	}
	return sendSegment(l.outSocket, binary.LittleEndian.AppendUint64([]byte{packetSegment}, name), segment)
}

// Take maps the last segment that a peer has passed under a name.
func (n *Network) Take(peer int, name uint64, size int) (*Segment, error) {
	n.Check()
	n.receiver.Wake() // Check may have used up a wake-up
	l := n.link(peer)
	if l.failure != nil {
		return nil, l.failure
	}
	return mapReceived(new(l.takePassed(name)), size)
}

// takePassed hands over the descriptor of a segment from the peer, or -1.
func (l *link) takePassed(name uint64) int {
	fd, found := l.passed[name]
	if delete(l.passed, name); !found {
		return -1
	}
	return fd
}

func (n *Network) watch(socket int, l *link) error {
	err := unix.EpollCtl(n.events, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(socket)})
	if err == nil {
		n.sockets[socket] = l
	}
	return os.NewSyscallError("epoll_ctl", err)
}

func (n *Network) unwatch(socket int) {
	_ = unix.EpollCtl(n.events, unix.EPOLL_CTL_DEL, socket, nil) // it may be out already
	delete(n.sockets, socket)
}

func (n *Network) hangUp(socket *int) {
	if *socket >= 0 {
		n.unwatch(*socket)
		closeIfOpen(socket)
	}
}

// Close implements fabric.Network. Peers can still read what was written.
func (n *Network) Close() {
	for _, l := range n.open {
		l.failure = errEnded
		l.close()
	}
	n.open = nil
	n.hangUp(&n.listener)
	for socket := range n.sockets {
		n.hangUp(&socket)
	}
	closeIfOpen(&n.events)
}
