package pmix

import (
	"slices"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Who may read a committed value.
const (
	scopeLocal  = 1
	scopeRemote = 2
)

// commit takes a rank's values. A commit that is not empty repeats all earlier
// ones, and lists global values under both scopes.
func (s *Session) commit(r *reader, reply replier) error {
	for len(r.data) > 0 {
		scope := r.one().uint8()
		r.one().uint8() // the buffer's type
		values := string(r.take(r.length()))
		if scope != scopeRemote {
			s.forThisNode = values
		}
		if scope != scopeLocal {
			s.forOthers = values
		}
	}
	if r.err != nil {
		return r.err
	}
	if s.node.Publish(s.rank, s.forThisNode, s.forOthers) {
		reply(success.packed())
	} else {
		reply(errBadParameter.packed())
	}
	return nil
}

func (s *Session) fence(r *reader, reply replier) error {
	named, options := r.processes(), r.directives()
	if r.err != nil {
		return r.err
	}
	members, ok := s.ranksOf(named)
	if !ok || s.node.Enter(s.rank, wire.Fence{Members: members, PMIx: true}, options.isSet("pmix.collect"), func(int) { reply(success.packed()) }) != nil {
		reply(errBadParameter.packed())
	}
	return nil
}

// ranksOf returns the ranks of processes in ascending order, or nil for all.
func (s *Session) ranksOf(processes []process) (ranks []int, ok bool) {
	var all, local bool
	for _, p := range processes {
		switch {
		case p.namespace != s.host.Job.Name:
			return nil, false
		case p.rank == rankWildcard:
			all = true
		case p.rank == rankLocalNode || p.rank == rankLocalPeers:
			local = true
		default:
			ranks = append(ranks, p.rank)
		}
	}
	if all {
		return nil, true
	}
	if local {
		ranks = append(ranks, s.host.IDs...)
	}
	slices.Sort(ranks)
	return slices.Compact(ranks), true
}

// get answers with all of a rank's values, among which the client looks.
func (s *Session) get(r *reader, reply replier) error {
	namespace, owner, options := r.one().text(), r.one().int32(), r.directives()
	var key string // older clients do not say
	if len(r.data) > 0 {
		key = r.one().text()
	}
	if r.err != nil {
		return r.err
	}
	answer := func(posting string, found bool) {
		if found {
			reply(s.appendPosting(success.packed(), owner, posting))
		} else {
			reply(errNotFound.packed())
		}
	}
	posting, known := s.node.Posting(owner)
	switch {
	case namespace != s.host.Job.Name:
		answer("", false)
	case owner == rankAny:
		reply(s.postingsWith(key))
	case known && mayHold(posting, key), owner == s.rank, options.isSet("pmix.immediate"), strings.HasPrefix(key, "pmix."):
		answer(posting, known)
	default:
		return s.node.Fetch(s.rank, owner, answer)
	}
	return nil
}

// mayHold is false only if the key is surely not among a posting's values.
func mayHold(posting, key string) bool {
	return key == "" || strings.Contains(posting, string(packed{}.text(key)))
}

func (s *Session) appendPosting(reply packed, owner int, posting string) packed {
	return reply.one().blob(append(packed{}.one().proc(s.host.Job.Name, owner), posting...))
}

// postingsWith answers a client that does not know whose key it wants.
func (s *Session) postingsWith(key string) packed {
	var postings packed
	for owner := range s.node.JobSize() {
		if posting, known := s.node.Posting(owner); known && mayHold(posting, key) {
			postings = s.appendPosting(postings, owner, posting)
		}
	}
	if postings == nil {
		return errNotFound.packed()
	}
	return append(success.packed(), postings...)
}

// refresh gives a client a rank's latest values, in place of its own copies.
func (s *Session) refresh(r *reader, reply replier) error {
	namespace, owner := r.one().text(), r.one().int32()
	if r.err != nil {
		return r.err
	}
	if namespace != s.host.Job.Name || owner == s.rank {
		reply(success.packed())
		return nil
	}
	return s.node.Fetch(s.rank, owner, func(posting string, _ bool) { reply(append(success.packed(), posting...)) })
}
