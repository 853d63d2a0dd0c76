// Package collective runs the steps that all locales of a team take together.
//
// Nearly every collective starts with an agreement, in which the locales learn
// whether they all called the same one. They meet at a board in shared memory if
// they are on one node, else by messages, or through a Relay where no network
// joins their nodes.
package collective

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/span"
)

// The kinds of message. The Tag of each is a collective's number.
const (
	kindParcel  = 1
	kindNudge   = 2 | fabric.Hooked                 // look at the board again
	kindAbandon = 3 | fabric.Hooked | fabric.Urgent // collectives fail from Tag on; the payload says why
)

// Config is a locale's place in a team, which numbers its members as its port does.
type Config struct {
	ID, Locales int
	// Name is the same on all members, and differs from every other team's.
	Name uint64
	// Join returns once Team.Connect has been called, or says why it never will be.
	Join func(context.Context) error
	// Stalled is called now and then while a collective sleeps.
	Stalled func()
	// Overlapped is called on member 0 if any member had two collectives at once.
	Overlapped func()
}

// Route is how a team's members reach each other.
type Route struct {
	// Nodes has a number for each member, which is equal for those that share memory.
	Nodes  []int
	Memory fabric.Memory
	// Crowded is set if other locales need this one's CPUs.
	Crowded bool
	// Unreachable says why if not all can send to each other. They then use Relay.
	Unreachable error
	Relay       Relay
}

// Relay carries agreements where messages cannot.
type Relay interface {
	// Submit gives member 0 every entry, and the others what it then announces.
	Submit(ctx context.Context, entry []byte) (entries [][]byte, verdict []byte, err error)
	Announce(ctx context.Context, verdict []byte) error
	// Abandon makes the others' Submit fail with an OutOfStep.
	Abandon(cause error)
}

// Team is a locale's part in a team's collectives. It is safe for concurrent use.
type Team struct {
	Config
	route  Route
	port   fabric.Port
	place  place
	closed atomic.Pointer[error]

	turn       turn // is held while a collective runs, and guards the round and its buffers
	begun      atomic.Int64
	overlapped atomic.Bool
	abandoned  atomic.Pointer[abandonment]

	round Round // the hooks may read it while it sleeps
	small [256]byte
	buffers
	wantsBoard bool
	board      *board

	broken brokenness
}

// buffers are kept from one collective to the next, while they are small.
type buffers struct {
	entry, verdict    []byte
	bundles, parts    [][]byte
	inbound, outbound []fabric.Parcel
	heard             [][]byte // in each step among the leaders
	told              []byte
	pair              [2]fabric.Parcel
}

// New returns a team on the port that open makes.
func New(config Config, open func(fabric.Hooks) fabric.Port) *Team {
	t := &Team{Config: config, turn: newTurn()}
	t.port = open(fabric.Hooks{Message: t.take, Stalled: t.stalled})
	return t
}

// Connect comes before any message of the team arrives. It may be called again
// until Join has returned.
func (t *Team) Connect(route Route) {
	t.route, t.place = route, newPlace(t.ID, route.Nodes)
	t.wantsBoard = len(t.place.near) == t.Locales && t.Locales > 1 && t.Locales <= mostAtBoard
	var neighbours []int
	if route.Unreachable == nil {
		neighbours = t.place.neighbours()
	}
	t.port.Control(func(fabric.Control) { t.broken.neighbours = neighbours })
}

// Near lists the members that share memory with this one, itself included, in order.
func (t *Team) Near() []int { return t.place.near }

// Tree returns the member's neighbours in a tree whose root is member 0 and has
// the parent -1.
func (t *Team) Tree() (parent int, children []int) { return t.place.parent, t.place.children }

func (t *Team) take(c fabric.Control, _ int, header fabric.Header, data []byte) {
	if header.Kind == kindNudge {
		c.Rouse()
	} else {
		t.broken.spread(c, header.Tag, OutOfStep(data))
	}
}

// Round is one collective in progress.
type Round struct {
	ctx       context.Context
	team      *Team
	signature Signature
	hash      uint32 // of the signature
	number    int
	rule      Rule
	hasAgreed bool
}

// Run runs body while no other collective does. A locale that gives up halfway
// can never be in step with the others again, so then all later collectives fail,
// everywhere.
func (t *Team) Run(ctx context.Context, signature Signature, body func(*Round) error) error {
	err := t.takeTurn(ctx)
	if err == nil {
		err = t.runRound(ctx, signature, body)
	}
	if err != nil {
		return fmt.Errorf("%s on locale %d: %w", signature.Name, t.ID, err)
	}
	return nil
}

// refusal says why if no collective can run any more.
func (t *Team) refusal() error {
	if cause := t.closed.Load(); cause != nil {
		return *cause
	}
	if a := t.abandoned.Load(); a != nil {
		return a.cause
	}
	return nil
}

func (t *Team) takeTurn(ctx context.Context) error {
	if err := t.refusal(); err != nil {
		return err
	}
	err := t.Join(ctx)
	if err == nil && !t.turn.tryTake() {
		t.overlapped.Store(true)
		err = t.turn.take(ctx)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		t.abandon(int(t.begun.Load())+1, ctx.Err())
	}
	return err
}

var errPanicked = errors.New("it panicked")

func (t *Team) runRound(ctx context.Context, signature Signature, body func(*Round) error) error {
	traced, returned := span.Start(signature.Name), false
	t.round = Round{ctx: ctx, team: t, signature: signature, hash: signature.hash(), number: int(t.begun.Add(1))}
	defer func() {
		if !returned {
			t.abandon(t.round.number, errPanicked)
		}
		t.round.ctx = nil
		t.dropLargeBuffers()
		traced.End()
		t.turn.give()
	}()
	err := t.refusal() // which may have come while this one waited for its turn
	if err == nil && t.wantsBoard {
		err = t.round.openBoard()
	}
	if err == nil {
		err = body(&t.round)
	}
	returned = true
	return err
}

const keptBytes = 256 << 10

func (t *Team) dropLargeBuffers() {
	isLarge := cap(t.entry) > keptBytes || cap(t.verdict) > keptBytes || t.route.Unreachable != nil
	for i := range t.inbound {
		isLarge = isLarge || cap(t.inbound[i].Data) > keptBytes
	}
	if isLarge {
		t.buffers = buffers{}
	}
}

// Refuse fails the collectives that have not begun.
func (t *Team) Refuse(cause error) { t.closed.Store(&cause) }

// Close fails the collective that runs, and all later ones.
func (t *Team) Close(cause error) {
	t.Refuse(cause)
	t.port.Control(func(c fabric.Control) {
		t.broken.tell(c, c.Linked()) // or their collectives would blame this locale
	})
	t.port.Close(cause)
	go t.closeBoard()
}
