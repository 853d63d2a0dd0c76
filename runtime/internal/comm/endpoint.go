package comm

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// endpoint is this locale's end of all its links. It is a state machine under
// one lock, which whoever waits drives by polling; see progress.go and watcher.go.
type endpoint struct {
	id       int
	owner    Locale
	networks []fabric.Network
	connect  func(peer int) (link fabric.Link, isRemote bool)
	peers    []atomic.Pointer[peer] // by ID; nil until first needed

	mu      sync.Mutex
	known   []*peer
	backlog []*peer // that have frames to write
	spare   *operation
	closed  error

	progress

	calls       int           // made so far
	calling     int           // that wait for their reply
	leadsMain   bool          // the other locales only serve calls
	serving     int           // calls that run here
	served      chan struct{} // closed when none does, if not nil
	neighbours  []int         // in the collectives' tree
	brokenFrom  int           // the first collective that must fail
	brokenCause error
}

// peer is what the endpoint knows of one locale, which may be itself.
type peer struct {
	id       int
	link     fabric.Link
	isRemote bool
	gone     atomic.Pointer[error]
	bye      *operation // this locale's last frame to it

	outbox
	inbox
	credit
	callState
}

func newEndpoint(id, locales int, owner Locale) *endpoint {
	return &endpoint{id: id, owner: owner, peers: make([]atomic.Pointer[peer], locales), brokenFrom: math.MaxInt}
}

// peer connects to a locale when first asked.
func (e *endpoint) peer(id int) *peer {
	p := e.peers[id].Load()
	if p == nil {
		p = &peer{id: id, link: loopback{e}}
		if id != e.id {
			p.link, p.isRemote = e.connect(id)
			e.Wake() // the watcher must see the connection through
		}
		e.peers[id].Store(p)
		e.known = append(e.known, p)
	}
	return p
}

// reach returns a peer for a new operation.
func (e *endpoint) reach(id int) (*peer, error) {
	if e.closed != nil {
		return nil, e.closed
	}
	return e.peer(id), nil
}

func (p *peer) absence() error {
	if err := p.gone.Load(); err != nil {
		return *err
	}
	return nil
}

// Lost implements fabric.Receiver.
func (e *endpoint) Lost(id int, cause error) {
	p := e.peer(id)
	e.depart(p, fmt.Errorf("locale %d has gone: %w", id, cause))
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

// depart fails all that needs a peer. Messages that it has sent stay.
func (e *endpoint) depart(p *peer, cause error) {
	if p.gone.Load() != nil {
		return
	}
	p.gone.Store(&cause)
	e.failWaiting(p, cause)
	p.queue.each(func(op *operation) {
		if op == p.bye {
			return
		}
		// A peer may read a message and leave before its link reports it flushed.
		if op.started {
			op.data = op.data[p.link.Recall():]
		}
		if op.started && len(op.data) == 0 {
			e.finish(op, nil)
		} else {
			e.finish(op, cause)
		}
	})
}

// failWaiting ends all that waits for word from a peer, and the calls it made.
func (e *endpoint) failWaiting(p *peer, cause error) {
	if op := p.arriving.into; op != nil {
		e.stopFilling(op)
		e.finish(op, cause)
	}
	for _, list := range []*operations{&p.posted, &p.starved, &p.throttled} {
		list.each(func(op *operation) { e.finish(op, cause) })
	}
	for _, cancel := range p.running {
		cancel()
	}
}

func (e *endpoint) sayBye(p *peer) {
	if p.bye == nil {
		p.bye = e.newOperation(p, fabric.Header{Kind: kindBye}, nil)
		e.enqueue(p.bye)
	}
}

// close delivers what was sent, and leaves.
func (e *endpoint) close(cause error) {
	e.mu.Lock()
	e.closed = cause
	peers := e.known
	for _, p := range peers {
		e.failWaiting(p, cause)
		if p.absence() == nil {
			e.tellAbandonment(p) // or its collectives would blame this locale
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
			e.wait(context.Background(), e.post(p, fabric.Header{Kind: kindBye}, nil, true))
		}
	}
	e.stop()
	e.mu.Unlock()
}

// loopback is a locale's link to itself.
type loopback struct{ e *endpoint }

func (l loopback) Write(header fabric.Header, payload []byte) (int, bool) {
	l.e.Frame(l.e.id, header, payload)
	return len(payload), true
}

func (loopback) Flushed() bool { return true }
func (loopback) Recall() int   { return 0 }
func (loopback) Notify(bool)   {}
func (loopback) Poll() bool    { return false }
