package claims

import (
	"errors"
	"slices"
)

// Turn is a launch's place among those that wait for a Slurm job's nodes.
//
// A launch chooses its nodes only when they are likely to have room, so that it is
// not tied to a busy node while another falls free. Whether a part of a node is free
// is known only there. So one launch at a time enters each node, and it tells the
// others how many of its kind that node holds.
type Turn struct {
	claim  *Claim
	order  *NodeOrder
	ticket Ticket
	kind   string

	// Chosen is indexes of the candidates, ascending. It is provisional while IsQueued.
	Chosen  []int
	Warning string

	obstacles []record
	stalled   bool
}

// Join takes free nodes, or else a place in the queue. Launches of one kind ask
// the same of a node.
func (o *NodeOrder) Join(ticket Ticket, kind string) *Turn {
	t := &Turn{claim: newClaim(o.Dir), order: o, ticket: ticket, kind: kind}
	_ = t.try() // nobody else can have released it
	return t
}

// Release ends the claim, or the wait for it. The Turn may be nil.
func (t *Turn) Release() {
	if t != nil {
		t.claim.Release()
	}
}

// IsQueued reports whether the launch has no nodes yet. The Turn may be nil.
func (t *Turn) IsQueued() bool { return t != nil && len(t.obstacles) > 0 }

// Await returns when the launch has its nodes, or with ErrReleased. It calls
// onStall whenever it waits for another launch to end.
func (t *Turn) Await(onStall func()) error {
	for t.IsQueued() {
		if t.stalled {
			onStall()
		}
		t.claim.awaitChange(t.obstacles)
		if err := t.try(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Turn) try() error {
	o := t.order
	t.Chosen, _ = o.choose(nil, nil)
	err := t.claim.updateAs(t.ticket, func(others []record) *record {
		others = slices.DeleteFunc(others, func(r record) bool { return r.SlurmJob != o.SlurmJob })
		t.judge(others)
		switch {
		case o.DryRun:
			return nil
		case t.IsQueued():
			return &record{SlurmJob: o.SlurmJob, waiter: waiter{Ticket: t.ticket, Stage: queued, Stalled: t.stalled}}
		}
		return t.holding(waiter{Stage: entering})
	})
	switch {
	case errors.Is(err, ErrReleased):
		return err
	case err != nil:
		t.obstacles, t.Warning = nil, cannotKeepApart(err)
	case o.DryRun && t.IsQueued():
		t.obstacles, t.Warning = nil, "a launch would wait until enough of the Slurm job's nodes are free"
	}
	return nil
}

// judge chooses the nodes, and finds what keeps the launch from them.
func (t *Turn) judge(others []record) {
	o := t.order
	full, unsure := t.occupied(others)
	var sharing string
	t.Chosen, sharing = o.choose(others, unsure)
	_, mustShare := o.choose(others, full)
	t.obstacles, t.stalled = nil, mustShare != ""
	if ahead := justAhead(t.ticket, others, func(record) bool { return true }); ahead != nil {
		t.obstacles, t.stalled = []record{*ahead}, t.stalled || ahead.Stalled
	} else if sharing != "" {
		t.obstacles = slices.DeleteFunc(others, func(r record) bool { return len(r.Nodes) == 0 })
	}
}

// occupied returns the nodes that are known to have no room. The unsure ones are
// those, and the ones that another launch is entering.
func (t *Turn) occupied(others []record) (full, unsure map[string]bool) {
	full, unsure = map[string]bool{}, map[string]bool{}
	alike := map[string]int{}
	for _, other := range others {
		for i, node := range other.Nodes {
			if other.Kind == t.kind && i < len(other.Capacity) {
				alike[node]++
				full[node] = full[node] || alike[node] >= other.Capacity[i]
			}
			full[node] = full[node] || other.Stalled
			unsure[node] = unsure[node] || full[node] || other.Stage == entering
		}
	}
	return full, unsure
}

func (t *Turn) holding(w waiter) *record {
	mine := t.order.holding(t.Chosen)
	w.Ticket, w.Kind = t.ticket, t.kind
	mine.waiter = w
	return mine
}

// Stalled tells the other launches that this one has found its nodes too full.
func (t *Turn) Stalled() { t.tell(waiter{Stage: entering, Stalled: true}) }

// Entered tells them that it has its room, and how many of its kind fit on each
// of its nodes. capacity may be nil.
func (t *Turn) Entered(capacity []int) { t.tell(waiter{Capacity: capacity}) }

func (t *Turn) tell(w waiter) {
	if t != nil && !t.order.DryRun {
		// If this fails, the others only wait longer than they need to.
		_ = t.claim.updateAs(t.ticket, func([]record) *record { return t.holding(w) })
	}
}
