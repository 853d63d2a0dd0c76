package comm

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
	"github.com/golaunch/golaunch/runtime/internal/linked"
)

// Config is what the launcher says of this locale.
type Config struct {
	ID, Locales int
	// Node is the same for locales that the launcher puts on one node.
	Node string
	// SpansNodes is set unless all locales are known to be on this node.
	SpansNodes bool
	// NIC is the device for traffic between nodes, or empty for any.
	NIC string
	// Crowded is set if other locales share this one's CPUs.
	Crowded bool
	// OpenPMI connects to the launcher, or says why the job cannot be joined.
	OpenPMI func() (*os.File, error)
}

// Locale is a runtime.Locale, to the packages that cannot import that.
type Locale interface{ session() *Session }

// Membership lets a runtime.Locale, which embeds it, give its Session to the
// runtime's other packages and to nobody else.
type Membership struct{ s *Session }

func (m Membership) session() *Session { return m.s }

// Of returns a locale's Session.
func Of(l Locale) *Session { return l.session() }

// Session is a locale's part in its job. It is safe for concurrent use.
type Session struct {
	Config
	endpoint *endpoint

	joinsEarly bool
	joinOnce   sync.Once
	announced  chan struct{} // closed once the others can join without this locale
	joined     chan struct{} // closed once the fields below are set
	ready      atomic.Bool   // joined, and not closed
	closed     chan struct{}
	impatient  atomic.Bool // a caller has given up on the launcher

	joinErr     error
	launcher    *launcherPath // nil in a job of one
	started     []fabric.Network
	memory      *shm.Network // nil in a job of one
	near        []int        // the IDs on this node, in order
	unreachable error        // why the other locales cannot be reached
	tree        tree

	collectives
}

// New returns the membership of a locale that has not joined its job yet.
func New(config Config, owner Locale) Membership {
	s := &Session{
		Config: config, endpoint: newEndpoint(config.ID, config.Locales, owner),
		announced: make(chan struct{}), joined: make(chan struct{}), closed: make(chan struct{}),
	}
	s.turn = make(chan struct{}, 1)
	return Membership{s}
}

// Start joins the job now if the program has messages or calls, which may come
// at any time. It waits for the launcher but not for other locales. Any other
// program leaves the launcher alone until its first collective.
func (s *Session) Start() {
	if s.joinsEarly = s.Locales > 1 && linked.HasMessages(); s.joinsEarly {
		s.beginJoin()
		awaitBriefly(s.announced)
	}
}

// awaitBriefly is for waits that have no context, and that others could make endless.
func awaitBriefly(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(2 * time.Second):
		return false
	}
}

func (s *Session) beginJoin() {
	s.joinOnce.Do(func() {
		go func() {
			s.joinErr = s.join()
			close(s.joined)
			s.ready.Store(s.joinErr == nil)
			if s.isClosed() {
				s.ready.Store(false)
			}
		}()
	})
}

var errClosed = backend.Closed("locale")

func (s *Session) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// await returns once the job is joined.
func (s *Session) await(ctx context.Context) error {
	if s.ready.Load() {
		return ctx.Err()
	}
	if s.isClosed() {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.beginJoin()
	select {
	case <-s.joined:
		return s.joinErr
	case <-s.closed:
		return errClosed
	case <-ctx.Done():
		s.impatient.Store(true)
		return ctx.Err()
	}
}

// Close delivers what was sent, and fails whatever still waits. Call it once.
func (s *Session) Close() error {
	unused := false
	s.joinOnce.Do(func() { unused = true })
	// Calls that still run may need the session, so it closes after them.
	joined := !unused && s.awaitJoinToClose()
	if joined && s.joinErr == nil {
		s.endpoint.awaitCalls()
		if a := s.abandoned.Load(); a != nil {
			awaitBriefly(a.announced)
		}
	}
	close(s.closed)
	s.ready.Store(false)
	if !joined || s.joinErr != nil {
		return nil
	}
	s.endpoint.close(errClosed)
	go s.closeBoard()
	if s.launcher == nil {
		return nil
	}
	return s.launcher.close()
}

// awaitJoinToClose waits since PMI cannot take a barrier back, and Hydra fails a
// job whose process leaves in the middle of one.
func (s *Session) awaitJoinToClose() bool {
	if s.impatient.Load() {
		return awaitBriefly(s.joined)
	}
	<-s.joined
	return true
}
