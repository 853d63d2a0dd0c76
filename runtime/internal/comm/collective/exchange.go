package collective

import (
	"context"
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Exchange moves parcels directly between locales. They need no credit, since no
// locale gets far ahead of one that it also receives from.
//
// Without an Agree before it, a locale must receive from each that it sends to, and
// waits for no others. One of them that is in another collective then puts the team
// out of step.
func (r *Round) Exchange(sends, receives []fabric.Parcel) error {
	if err := r.move(r.check(), sends, receives); err != nil {
		return r.giveUp(err)
	}
	return nil
}

// check marks the parcels of a collective that no agreement has checked.
func (r *Round) check() uint32 {
	if r.hasAgreed {
		return 0
	}
	return r.hash | 1
}

func (r *Round) move(check uint32, sends, receives []fabric.Parcel) error {
	return r.team.port.Exchange(r.ctx, r.signature.Name, fabric.Header{Kind: kindParcel, Tag: r.number, Check: check}, sends, receives)
}

// giveUp abandons the collectives after a failure in the middle of one.
func (r *Round) giveUp(err error) error {
	if errors.Is(err, fabric.ErrOtherCheck) {
		err = r.mismatchWith("a neighbour")
	}
	r.team.abandon(r.number, err)
	return err
}

func (r *Round) mismatchWith(other string) OutOfStep {
	return OutOfStep(fmt.Sprintf("locale %d called %s, but %s called another collective or gave other terms, so the locales are out of step; %s",
		r.team.ID, r.called(), other, sameOrder))
}

// stalled looks for a parcel that this locale will never receive, as its sender
// is in another collective.
func (t *Team) stalled(c fabric.Control) {
	r := &t.round
	for _, kept := range c.Kept() {
		if kept.Check != 0 && (kept.Tag < r.number || kept.Tag == r.number && kept.Check != r.check()) {
			t.broken.spread(c, kept.Tag, r.mismatchWith(fmt.Sprint("locale ", kept.From)))
			return
		}
	}
	if t.Stalled != nil {
		t.Stalled()
	}
}

// Probe swaps an empty message with the neighbours on other nodes, and returns
// them. It comes before the team's first collective.
func (t *Team) Probe(ctx context.Context) (probed []int, err error) {
	var sends, receives []fabric.Parcel
	if p := &t.place; p.leads(t.ID) {
		probed = append(probed, p.children[:p.branches]...)
		if p.parent >= 0 {
			probed = append(probed, p.parent)
		}
	}
	for _, id := range probed {
		sends, receives = append(sends, fabric.Parcel{Peer: id}), append(receives, fabric.Parcel{Peer: id})
	}
	return probed, t.port.Exchange(ctx, "joining", fabric.Header{Kind: kindParcel}, sends, receives)
}
