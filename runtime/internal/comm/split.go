package comm

import (
	"cmp"
	"context"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
)

// applicant is what a locale says of itself when a group is formed.
type applicant struct {
	id, color, key int
	channel        uint32
}

// apply returns the members' applications, in order of ID.
func (s *Session) apply(r *Round, color, key int, channels uint32) ([]applicant, error) {
	own := []applicant{{s.ID, color, key, s.job.endpoint.Reserve(channels)}}
	joined, err := r.Agree(codec.Bytes(own), r.Unreachable(), func(to []byte, all [][]byte) ([]byte, error) {
		for _, one := range all {
			to = append(to, one...)
		}
		return to, nil
	})
	all := make([]applicant, s.Locales)
	copy(codec.Bytes(all), joined)
	return all, err
}

func (s *Session) groupOf(members []applicant) *match.Group {
	ids, channels := make([]int, len(members)), make([]uint32, len(members))
	for i, member := range members {
		ids[i], channels[i] = s.messages.JobID(member.id), member.channel
	}
	return match.NewGroup(ids, channels)
}

// Split is a collective that makes a team of the members of each color. It calls
// newOwner before any call can arrive in the team.
func (s *Session) Split(ctx context.Context, color, key int, newOwner func(Membership) Locale) error {
	return s.Collective(ctx, Signature{Name: "Split"}, func(r *Round) error {
		members, err := s.apply(r, color, key, sessionChannels)
		if err != nil {
			return err
		}
		members = slices.DeleteFunc(members, func(a applicant) bool { return a.color != color })
		slices.SortStableFunc(members, func(a, b applicant) int { return cmp.Compare(a.key, b.key) })
		config := collective.Config{
			ID: slices.IndexFunc(members, func(a applicant) bool { return a.id == s.ID }), Locales: len(members),
			Name: collective.Derive(r.ID(), color),
		}
		route := s.job.route
		route.Nodes = make([]int, len(members))
		for i, member := range members {
			route.Nodes[i] = s.nodes[member.id]
		}
		team := s.job.newSession(config, s.groupOf(members))
		team.connect(route)
		team.markOpen()
		team.owner = newOwner(Membership{team})
		// Messages for a port that is not open yet would be dropped.
		if _, err = r.Agree(nil, nil, nil); err != nil {
			team.shut(true)
		}
		return err
	})
}

// OpenPort gives the members a port that nothing else uses, and that closes with
// the session at the latest. A round may begin with it. The round must Agree once
// more before the port is used, as messages for it are dropped until it is open.
func (s *Session) OpenPort(r *Round, hooks fabric.Hooks) (fabric.Port, error) {
	members, err := s.apply(r, 0, 0, 1)
	if err != nil {
		return nil, err
	}
	j := s.job
	port := &ownedPort{j.endpoint.Open(s.groupOf(members), 0, hooks), s}
	j.mu.Lock()
	isShut := s.isShut
	if !isShut {
		s.ports[port] = true
	}
	if j.mu.Unlock(); isShut {
		port.Close(errClosed)
		return nil, errClosed
	}
	return port, nil
}

// ownedPort is a port that its session would close.
type ownedPort struct {
	*match.Port
	session *Session
}

func (p *ownedPort) Close(cause error) {
	p.Port.Close(cause)
	p.session.job.mu.Lock()
	defer p.session.job.mu.Unlock()
	delete(p.session.ports, p)
}
