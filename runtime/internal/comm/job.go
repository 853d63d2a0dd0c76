package comm

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
	"github.com/golaunch/golaunch/runtime/internal/comm/deadlock"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
	"github.com/golaunch/golaunch/runtime/internal/talkative"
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
	// InProcess, if not nil, takes the place of the launcher and the networks.
	InProcess *InProcess
}

// InProcess joins locales that all run in one process.
type InProcess struct {
	Network fabric.Network
	Memory  fabric.Memory
	// Nodes numbers each locale's node.
	Nodes []int
}

// NewLocale makes the runtime.Locale of a Config with InProcess. Package runtime
// sets it, for runtimetest.
var NewLocale func(Config) Locale

// job is a locale's part in the whole job, which all its sessions share.
type job struct {
	Config
	endpoint *match.Endpoint
	world    *Session
	inquiry  *deadlock.Inquiry
	handles  codec.Handles
	notice   notice

	joinsEarly bool
	joinOnce   sync.Once
	announced  chan struct{} // closed once the others can join without this locale
	joined     chan struct{} // closed once the fields below are set
	closed     chan struct{}
	impatient  atomic.Bool // a caller has given up on the launcher
	underMain  atomic.Bool

	joinErr  error
	launcher *launcherPath // nil in a job of one
	started  []fabric.Network
	memory   *shm.Network // nil in a job of one
	route    collective.Route

	// Hooks take this lock, so its holder must not call a port.
	mu       sync.Mutex
	sessions map[*Session]bool // that are open
}

// New returns the membership of a locale that has not joined its job yet.
func New(config Config, owner Locale) Membership {
	j := &job{
		Config: config, endpoint: match.New(config.ID, config.Locales), sessions: map[*Session]bool{},
		announced: make(chan struct{}), joined: make(chan struct{}), closed: make(chan struct{}),
	}
	everyone := match.WholeJob(config.Locales)
	j.endpoint.Reserve(sessionChannels + 1)
	j.world = j.newSession(collective.Config{ID: config.ID, Locales: config.Locales}, everyone)
	j.world.owner = owner
	j.inquiry = deadlock.New(
		deadlock.Locale{ID: config.ID, Tree: j.world.team.Tree, State: j.state, Stuck: j.failStalledCollectives},
		j.opener(everyone, sessionChannels))
	return Membership{j.world}
}

func (j *job) opener(group *match.Group, offset uint32) func(fabric.Hooks) fabric.Port {
	return func(hooks fabric.Hooks) fabric.Port { return j.endpoint.Open(group, offset, hooks) }
}

func (j *job) openSessions() []*Session {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Keys(j.sessions))
}

// Start joins the job now if the program has messages or calls, which may come
// at any time. It waits for the launcher but not for other locales. Any other
// program leaves the launcher alone until its first collective.
func (s *Session) Start() {
	j := s.job
	if j.joinsEarly = j.InProcess != nil || j.Locales > 1 && talkative.IsDeclared(); j.joinsEarly {
		j.beginJoin()
		awaitBriefly(j.announced)
	}
}

// awaitBriefly is for waits that have no context, and that others could make endless.
func awaitBriefly(all ...<-chan struct{}) bool {
	limit := time.After(2 * time.Second)
	for _, done := range all {
		select {
		case <-done:
		case <-limit:
			return false
		}
	}
	return true
}

func (j *job) beginJoin() {
	j.joinOnce.Do(func() {
		go func() {
			j.joinErr = j.join()
			if close(j.joined); j.joinErr == nil {
				j.world.markOpen()
			}
		}()
	})
}

var errClosed = backend.Closed("locale")

// await returns once the job is joined.
func (j *job) await(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	j.beginJoin()
	select {
	case <-j.joined:
		return j.joinErr
	case <-j.closed:
		return errClosed
	case <-ctx.Done():
		j.impatient.Store(true)
		return ctx.Err()
	}
}

// close delivers what was sent, and fails whatever still waits.
func (j *job) close() error {
	if j.world.team.Announced() != nil {
		j.impatient.Store(true)
		j.beginJoin() // the others must hear of it
	}
	unused := false
	j.joinOnce.Do(func() { unused = true })
	joined := !unused && j.awaitJoinToClose() && j.joinErr == nil
	if joined {
		awaitStragglers(j.openSessions()...)
	}
	for _, s := range j.openSessions() {
		s.shut(joined)
	}
	if close(j.closed); !joined {
		return nil
	}
	j.inquiry.Close()
	j.endpoint.Close(errClosed)
	j.notice.close()
	if j.launcher == nil {
		return nil
	}
	return j.launcher.close()
}

// awaitJoinToClose waits since PMI cannot take a barrier back, and Hydra fails a
// job whose process leaves in the middle of one.
func (j *job) awaitJoinToClose() bool {
	if j.impatient.Load() {
		return awaitBriefly(j.joined)
	}
	<-j.joined
	return true
}
