package match

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Endpoint is a locale's end of all its links. It is safe for concurrent use.
type Endpoint struct {
	Wiring
	id    int
	peers []atomic.Pointer[peer] // by ID; nil until first needed

	mu      sync.Mutex
	known   []*peer
	backlog []*peer // that have frames to write
	spare   *operation
	closed  error
	traffic fabric.Traffic

	ports       map[uint32]*Port // by channel
	lastChannel uint32
	fromAnyone  operations // receives
	kept        uint64     // how many messages have come before their receive

	progress
	dormitory
	reserve threadReserve
}

// Wiring is how an Endpoint reaches the other locales, and what surrounds it.
type Wiring struct {
	Secret   fabric.Secret
	Networks []fabric.Network
	// Connect is called once for each other locale, when it is first needed.
	Connect func(peer int) (link fabric.Link, isRemote bool)
	// Crowded is set if other processes need this locale's CPUs.
	Crowded bool
	// SharesProcess is set if other locales run in this process.
	SharesProcess bool
	// Publish, if not nil, is given the call in which the locale has long been
	// waiting, and "" when that is over.
	Publish func(call string)
}

// peer is what the endpoint knows of one locale, which may be itself.
type peer struct {
	id       int
	link     fabric.Link
	isRemote bool
	swapper  fabric.Swapper // the link, if it is one
	gone     atomic.Pointer[error]
	bye      *operation // this locale's last frame to it
	wasHeard bool       // so it knows this locale, and will say bye before it closes
	hasDied  bool

	outbox
	inbox
	credit
}

// New returns an endpoint on which ports can be opened, but not yet used.
func New(id, locales int) *Endpoint {
	return &Endpoint{id: id, peers: make([]atomic.Pointer[peer], locales), ports: map[uint32]*Port{}}
}

// Start hands the networks to the endpoint, which closes them in the end, unless
// Start fails.
func (e *Endpoint) Start(wiring Wiring) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.Wiring, e.patience = wiring, spinThenSleep
	e.oneThread.Store(runtime.GOMAXPROCS(0) == 1)
	e.wake = make(chan struct{}, 1)
	e.nap = time.AfterFunc(0, e.Wake)
	if e.alarm, err = newAlarm(e.Networks, e.Wake); err != nil {
		return err
	}
	for _, network := range e.Networks {
		network.Start(fabric.Member{ID: e.id, Secret: e.Secret}, e)
	}
	go e.watch()
	return nil
}

// peer connects to a locale when first asked.
func (e *Endpoint) peer(id int) *peer {
	if p := e.peers[id].Load(); p != nil {
		return p
	}
	return e.connect(id)
}

func (e *Endpoint) connect(id int) *peer {
	p := &peer{id: id, link: loopback{e}}
	if id != e.id {
		p.link, p.isRemote = e.Connect(id)
		p.swapper, _ = p.link.(fabric.Swapper)
		e.Wake() // the watcher must see the connection through
	}
	e.peers[id].Store(p)
	e.known = append(e.known, p)
	return p
}

// WithLink runs a method of a network, once there is a link to a locale.
func (e *Endpoint) WithLink(id int, method func() error) error {
	e.mu.Lock()
	defer e.unlock()
	if e.closed != nil {
		return e.closed
	}
	e.peer(id)
	return method()
}

func (p *peer) absence() error {
	if err := p.gone.Load(); err != nil {
		return *err
	}
	return nil
}

func hasGone(id int, cause error) error { return fmt.Errorf("locale %d has gone: %w", id, cause) }

var errClosedPeer = errors.New("it has closed")

// Lost implements fabric.Receiver.
func (e *Endpoint) Lost(id int, cause error) {
	p := e.peer(id)
	if p.absence() == nil {
		p.hasDied = p.wasHeard
		e.depart(p, hasGone(id, cause))
	}
	e.failSends(p, true)
	if p.arriving.active {
		p.arriving = arrival{}
		e.arrivals--
	}
	if p.bye == nil {
		p.bye = new(operation)
	}
	if !p.bye.done {
		e.finish(p.bye, nil)
	}
}

func (e *Endpoint) takeBye(p *peer) {
	if p.isRemote {
		e.sayBye(p)
	}
	if p.absence() == nil {
		e.depart(p, hasGone(p.id, errClosedPeer))
		e.failSends(p, !p.isRemote)
	}
}

// depart fails all that waits for word from a peer. Messages that it has sent stay.
func (e *Endpoint) depart(p *peer, cause error) {
	p.gone.Store(&cause)
	e.failWaiting(p, cause, func(*operation) bool { return true })
	for _, port := range e.ports {
		if member, isMember := port.group.member(p.id); isMember {
			port.noteDeparture(member, cause)
		}
	}
}

// failSends empties the queue to a peer that has gone. A message that has begun
// stays while the link still works, since that may be reading from its buffer.
func (e *Endpoint) failSends(p *peer, evenIfBegun bool) {
	p.queue.each(func(op *operation) {
		switch {
		case op == p.bye:
		case !op.started:
			e.finish(op, p.absence())
		case !evenIfBegun:
		case p.link.Recall() == len(op.data): // a peer may read a message and leave before its link reports that
			e.finish(op, nil)
		default:
			e.finish(op, p.absence())
		}
	})
}

// failWaiting ends the chosen ones of the operations that wait for word from a peer.
func (e *Endpoint) failWaiting(p *peer, cause error, isChosen func(*operation) bool) {
	fail := func(op *operation) {
		if op != nil && isChosen(op) {
			e.cancel(op, cause)
		}
	}
	fail(p.arriving.into)
	p.posted.each(fail)
	p.starved.each(fail)
}

// Disown gives up a locale that the networks do not reach, so that Close does not
// wait for it.
func (e *Endpoint) Disown(id int, cause error) {
	e.mu.Lock()
	defer e.unlock()
	e.Lost(id, cause)
}

func (e *Endpoint) sayBye(p *peer) {
	if p.bye == nil {
		p.bye = e.newOperation(nil, p, fabric.Header{Kind: kindBye}, nil)
		p.bye.call = "Close"
		e.enqueue(p.bye)
	}
}

// Close fails all waits, delivers what was sent, and leaves.
func (e *Endpoint) Close(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = cause
	for _, port := range e.ports {
		port.shut(cause)
	}
	peers := e.known
	for _, p := range peers {
		if p.absence() == nil {
			e.sayBye(p)
		}
	}
	for _, p := range peers {
		if p.bye != nil {
			e.wait(context.Background(), p.bye)
		}
		// A network may drop what is under way when it closes. The peer's own bye
		// shows that all has arrived.
		if p.isRemote {
			reply := e.post(nil, p, fabric.Header{Kind: kindBye}, nil, true)
			reply.call = "Close"
			e.wait(context.Background(), reply)
		}
	}
	e.stop()
}

func (e *Endpoint) stop() {
	e.alarm.close()
	for _, network := range e.Networks {
		network.Close()
	}
	for _, p := range e.known {
		e.Lost(p.id, e.closed)
	}
	e.Networks, e.stopped, e.backlog = nil, true, nil
	e.dismissThread()
	e.Wake()
}

// loopback is a locale's link to itself.
type loopback struct{ e *Endpoint }

func (l loopback) Write(header fabric.Header, payload []byte, _ bool) (int, bool) {
	l.e.Frame(l.e.id, header, payload)
	return len(payload), true
}

func (loopback) Flushed() bool { return true }
func (loopback) Recall() int   { return 0 }
func (loopback) Notify(bool)   {}
func (loopback) Poll() bool    { return false }
