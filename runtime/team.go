package runtime

import (
	"context"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// Split is a collective. The locales that give the same color form a team, in which
// they are ordered by key and then by ID.
//
// A team is a Locale with its own IDs, counts, tags and order of collectives, so two
// goroutines may each use one. A function that On runs in a team is given that team.
// It shares the locale's devices. Closing it waits for no other locale and leaves
// its parent open, and closing the whole job's Locale closes it too.
func (l *Locale) Split(ctx context.Context, color, key int) (*Locale, error) {
	team := &Locale{
		Host: l.Host, CPUs: l.CPUs, NUMA: l.NUMA, GPUs: l.GPUs, NIC: l.NIC, Oversubscribed: l.Oversubscribed, GPUSharers: l.GPUSharers,
		whole: l.process(),
	}
	err := l.session.Split(ctx, color, key, func(m comm.Membership) comm.Locale {
		team.membership = m
		team.session = comm.Of(team)
		team.place(team.session.ID, team.session.Nodes())
		return team
	})
	if err != nil {
		return nil, err
	}
	team.whole.adopt(team)
	return team, nil
}

// place sets the IDs and counts, from a number for each locale's node.
func (l *Locale) place(id int, nodes []int) {
	l.ID, l.NumLocales = id, len(nodes)
	seen := map[int]int{}
	for other, node := range nodes {
		if _, isKnown := seen[node]; !isKnown {
			seen[node] = len(seen)
		}
		if other == id {
			l.LocalID = l.NumLocal
		}
		if node == nodes[id] {
			l.NumLocal++
		}
	}
	l.NodeID, l.NumNodes = seen[nodes[id]], len(seen)
}

// process returns the Locale of the whole job, which owns the devices.
func (l *Locale) process() *Locale {
	if l.whole != nil {
		return l.whole
	}
	return l
}

func (l *Locale) adopt(team *Locale) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.teams = append(l.teams, team)
}

func (l *Locale) closeTeam(team *Locale) error {
	l.mu.Lock()
	l.teams = slices.DeleteFunc(slices.Clone(l.teams), func(other *Locale) bool { return other == team })
	l.mu.Unlock()
	team.closeTransfers()
	return team.session.Close()
}
