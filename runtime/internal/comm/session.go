package comm

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm/calls"
	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/mailbox"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
	"github.com/golaunch/golaunch/runtime/internal/warn"
)

// Locale is a runtime.Locale, to the packages that cannot import that.
type Locale interface{ session() *Session }

// Membership lets a runtime.Locale, which embeds it, give its Session to the
// runtime's other packages and to nobody else.
type Membership struct{ s *Session }

func (m Membership) session() *Session { return m.s }

// Of returns a locale's Session.
func Of(l Locale) *Session { return l.session() }

// What a collective is written with.
type (
	// Signature is all that locales must agree on to be in the same collective.
	Signature = collective.Signature
	// Round is one collective in progress.
	Round = collective.Round
	// Parcel is a message of a collective.
	Parcel = fabric.Parcel
)

// Session is a locale's part in one team, which may be the whole job. It is safe
// for concurrent use.
type Session struct {
	ID, Locales int

	job      *job
	owner    Locale
	messages *match.Port
	calls    *calls.Service
	team     *collective.Team
	nodes    []int // of each member
	open     atomic.Bool

	// The job's lock guards these.
	ports  map[fabric.Port]bool // from OpenPort
	isShut bool
}

// A session's channels.
const (
	messageChannel = iota
	callChannel
	collectiveChannel
	sessionChannels
)

func (j *job) newSession(config collective.Config, group *match.Group) *Session {
	s := &Session{ID: config.ID, Locales: config.Locales, job: j, ports: map[fabric.Port]bool{}}
	config.Join, config.Stalled, config.Overlapped = s.await, j.suspectDeadlock, warnOfOverlap
	s.messages = j.endpoint.Open(group, messageChannel, fabric.Hooks{})
	s.calls = calls.New(s.ID, j.opener(group, callChannel), s.answer)
	s.team = collective.New(config, j.opener(group, collectiveChannel))
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sessions[s] = true
	return s
}

func warnOfOverlap() {
	warn.Once("overlap", "two goroutines of a locale were in collectives at once, which may pair up differently on each locale "+
		"and give wrong results; give each goroutine a team of its own with Split")
}

func (s *Session) connect(route collective.Route) {
	s.nodes = route.Nodes
	s.team.Connect(route)
}

func (s *Session) markOpen() {
	s.job.mu.Lock()
	defer s.job.mu.Unlock()
	s.open.Store(!s.isShut)
}

// IsOpen reports whether the job is joined, and neither it nor the team is closed.
func (s *Session) IsOpen() bool { return s.open.Load() }

// await returns once the job is joined.
func (s *Session) await(ctx context.Context) error {
	if s.open.Load() {
		return ctx.Err()
	}
	s.job.mu.Lock()
	isShut := s.isShut
	if s.job.mu.Unlock(); isShut {
		return errClosed
	}
	return s.job.await(ctx)
}

// Collective runs body while no other collective of the team does. Unless it only
// exchanges parcels with neighbours, body must begin with Agree.
func (s *Session) Collective(ctx context.Context, signature Signature, body func(*Round) error) error {
	if mailbox.IsInHandler() {
		return fmt.Errorf("%s on locale %d: a mailbox's handler must not call a collective, as the other locales cannot be in step with it; "+
			"call it after Wait", signature.Name, s.ID)
	}
	return s.team.Run(ctx, signature, body)
}

// Handles holds the locale's distributed objects, of all its teams.
func (s *Session) Handles() *codec.Handles { return &s.job.handles }

// IsNear reports whether a member shares memory with this one. The job must be joined.
func (s *Session) IsNear(id int) bool { return s.nodes[id] == s.nodes[s.ID] }

// Near lists the members that share memory with this one, itself included, in
// order. The job must be joined.
func (s *Session) Near() []int { return s.team.Near() }

// Nodes has a number for each member, which is equal for those that share memory.
// The job must be joined.
func (s *Session) Nodes() []int { return s.nodes }

// Reach waits until the job is joined, and says why if there is no way to a member.
func (s *Session) Reach(ctx context.Context, id int) error {
	if uint(id) < uint(s.Locales) && s.open.Load() && s.job.route.Unreachable == nil {
		return ctx.Err()
	}
	if id < 0 || id >= s.Locales {
		return s.outOfRange()
	}
	if err := s.await(ctx); err != nil {
		return err
	}
	if unreachable := s.job.route.Unreachable; unreachable != nil && !s.IsNear(id) {
		return unreachable
	}
	return nil
}

func (s *Session) outOfRange() error {
	whole := "team"
	if s == s.job.world {
		whole = "job"
	}
	return fmt.Errorf("the %s has only the locales from 0 to %d", whole, s.Locales-1)
}

// ReachAll is Reach for every member.
func (s *Session) ReachAll(ctx context.Context) error {
	if err := s.await(ctx); err != nil {
		return err
	}
	return s.job.route.Unreachable
}

// Absence says why if a member that was reached has gone, or this one has closed.
func (s *Session) Absence(id int) error { return s.messages.Absence(id) }

// Close delivers what was sent, and fails whatever still waits. The whole job's
// session closes the teams too. Call it once.
func (s *Session) Close() error {
	if s == s.job.world {
		return s.job.close()
	}
	awaitStragglers(s)
	s.shut(true)
	return nil
}

// awaitStragglers lets running calls reply, since one of them may be what told the
// program to close, and lets the news of a cancelled collective go out.
func awaitStragglers(sessions ...*Session) {
	var idle, announced []<-chan struct{}
	for _, s := range sessions {
		idle = append(idle, s.calls.Idle())
	}
	awaitBriefly(idle...)
	for _, s := range sessions {
		if told := s.team.Announced(); told != nil {
			announced = append(announced, told)
		}
	}
	awaitBriefly(announced...)
}

// shut ends the session. Before the job is joined, nothing can wait on its ports.
func (s *Session) shut(isJoined bool) {
	j := s.job
	j.mu.Lock()
	ports := s.ports
	s.isShut, s.ports = true, nil
	s.open.Store(false)
	delete(j.sessions, s)
	j.mu.Unlock()
	if !isJoined {
		s.team.Refuse(errClosed)
		return
	}
	s.team.Close(errClosed)
	s.calls.Close(errClosed)
	s.messages.Close(errClosed)
	for port := range ports {
		port.Close(errClosed)
	}
}
