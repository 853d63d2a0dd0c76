// Package memnet is a fabric within one process, for tests. From a seed it delays,
// splits and holds back frames as real networks may, and it can kill a locale.
package memnet

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Faults says how unkind a Fabric is. The zero value delivers frames whole and at once.
type Faults struct {
	Seed uint64
	// MaxDelay bounds how long a frame is under way. Most take no time.
	MaxDelay time.Duration
	// Choppy links split messages at random, and are full at random.
	Choppy bool
}

const (
	maxFrame  = 64 << 10
	maxFrames = 64 // under way on one link
)

// Fabric joins some locales.
type Fabric struct {
	faults   Faults
	networks []*Network

	mu       sync.Mutex // guards the networks too
	segments map[passage]fabric.Segment
}

// New returns a fabric for a number of locales.
func New(locales int, faults Faults) *Fabric {
	f := &Fabric{faults: faults, segments: map[passage]fabric.Segment{}}
	for id := range locales {
		f.networks = append(f.networks, &Network{fabric: f, id: id, links: map[int]*link{}})
	}
	return f
}

// Network returns a locale's end of the fabric.
func (f *Fabric) Network(id int) *Network { return f.networks[id] }

// Kill cuts a locale off, as the end of its process would. What it has written
// still arrives.
func (f *Fabric) Kill(id int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.networks[id].hasEnded = true
	for _, n := range f.networks {
		n.wake()
	}
}

// Frames returns how many frames a locale has written.
func (f *Fabric) Frames(id int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.networks[id].frames
}

// Network implements fabric.Network and fabric.Memory.
type Network struct {
	fabric   *Fabric
	id       int
	receiver fabric.Receiver
	links    map[int]*link
	open     []*link
	interest fabric.Interest
	hasEnded bool
	frames   int
}

// Address implements fabric.Network.
func (*Network) Address() []byte { return nil }

// Descriptor implements fabric.Network.
func (*Network) Descriptor() int { return fabric.NoDescriptor }

// Start implements fabric.Network.
func (n *Network) Start(_ fabric.Member, receiver fabric.Receiver) {
	n.fabric.mu.Lock()
	defer n.fabric.mu.Unlock()
	n.receiver = receiver
}

// Close implements fabric.Network.
func (n *Network) Close() { n.fabric.Kill(n.id) }

func (n *Network) wake() {
	if n.receiver != nil {
		n.receiver.Wake()
	}
}

// Connect implements fabric.Network.
func (n *Network) Connect(peer int, _ []byte) fabric.Link {
	n.fabric.mu.Lock()
	defer n.fabric.mu.Unlock()
	return n.link(peer)
}

func (n *Network) link(peer int) *link {
	if n.links[peer] == nil {
		f := n.fabric
		l := &link{own: n, other: f.networks[peer], random: rand.New(rand.NewPCG(f.faults.Seed, uint64(n.id)<<32|uint64(peer)))}
		n.links[peer], n.open = l, append(n.open, l)
	}
	return n.links[peer]
}

func (n *Network) openLinks() []*link {
	n.fabric.mu.Lock()
	defer n.fabric.mu.Unlock()
	return n.open
}

// Poll implements fabric.Network.
func (n *Network) Poll() (delivered bool) {
	for _, l := range n.openLinks() {
		delivered = l.Poll() || delivered
	}
	return delivered
}

var errEnded = errors.New("its process has ended")

// Check implements fabric.Network.
func (n *Network) Check() {
	for _, l := range n.openLinks() {
		if last, isLost := l.takeLoss(); isLost {
			for _, frame := range last {
				n.receiver.Frame(l.other.id, frame.header, frame.payload)
			}
			n.receiver.Lost(l.other.id, errEnded)
		}
	}
}

// Arm implements fabric.Network.
func (n *Network) Arm(interest fabric.Interest) bool {
	n.fabric.mu.Lock()
	defer n.fabric.mu.Unlock()
	n.interest = interest
	return true
}

type frame struct {
	header  fabric.Header
	payload []byte
	due     time.Time
}

// link is a network's end of both directions to another.
type link struct {
	own, other *Network
	random     *rand.Rand
	incoming   []frame
	lastDue    time.Time // of the frames that were written
	isFull     bool      // it waits for the other to read
	isLost     bool
}

func (l *link) back() *link { return l.other.link(l.own.id) }

func (l *link) Write(header fabric.Header, payload []byte, _ bool) (n int, ok bool) {
	f := l.own.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if l.own.hasEnded || l.other.hasEnded {
		return 0, false
	}
	queue := &l.back().incoming
	if l.isFull = len(*queue) >= maxFrames || f.faults.Choppy && len(*queue) > 0 && l.random.IntN(8) == 0; l.isFull {
		return 0, false
	}
	if n = min(len(payload), maxFrame); f.faults.Choppy && n > 0 && l.random.IntN(2) == 0 {
		n = 1 + l.random.IntN(n)
	}
	if f.faults.MaxDelay > 0 && l.random.IntN(8) == 0 {
		if due := time.Now().Add(time.Duration(l.random.Int64N(int64(f.faults.MaxDelay)))); due.After(l.lastDue) {
			l.lastDue = due
		}
	}
	*queue = append(*queue, frame{header, slices.Clone(payload[:n]), l.lastDue})
	l.own.frames++
	return n, true
}

// Notify wakes only a locale that is interested, so that a lost wake-up shows.
func (l *link) Notify(urgent bool) {
	f := l.own.fabric
	notify := func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if n := l.other; n.interest == fabric.AllFrames || urgent && n.interest == fabric.UrgentFrames {
			n.interest = fabric.Polling
			n.wake()
		}
	}
	if delay := time.Until(l.lastDue); delay > 0 {
		time.AfterFunc(delay, notify)
	} else {
		notify()
	}
}

func (l *link) Poll() bool {
	next, found := l.takeFrame()
	if found {
		l.own.receiver.Frame(l.other.id, next.header, next.payload)
	}
	return found
}

func (l *link) takeFrame() (next frame, found bool) {
	f := l.own.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(l.incoming) == 0 || l.own.hasEnded || time.Until(l.incoming[0].due) > 0 {
		return frame{}, false
	}
	next, l.incoming[0], l.incoming = l.incoming[0], frame{}, l.incoming[1:]
	if back := l.back(); back.isFull {
		back.isFull = false
		l.other.wake()
	}
	return next, true
}

// takeLoss reports once that either end has ended, with the frames that are left.
func (l *link) takeLoss() (last []frame, isLost bool) {
	f := l.own.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if l.isLost || !l.own.hasEnded && !l.other.hasEnded {
		return nil, false
	}
	l.isLost, last, l.incoming = true, l.incoming, nil
	return last, true
}

func (*link) Recall() int   { return 0 }
func (*link) Flushed() bool { return true }
