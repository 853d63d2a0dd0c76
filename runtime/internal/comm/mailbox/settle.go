package mailbox

import (
	"cmp"
	"context"
)

// Counts are the batches of a mailbox so far, on one locale or on all.
type Counts struct{ Sent, Handled uint64 }

// Plus adds two locales' counts.
func (c Counts) Plus(other Counts) Counts {
	return Counts{c.Sent + other.Sent, c.Handled + other.Handled}
}

// Settle returns when every item of the team has been handled, also those that
// handlers have posted. All locales call it together. Sum is a collective that
// adds up their counts, or fails on all if one has a failure.
//
// A batch may be sent and handled between two locales' counts, so one equal pair
// proves nothing. But if as many have been sent as had been handled a whole round
// before, then nothing was under way between the two.
func (b *inbox) Settle(ctx context.Context, sum func(own Counts, failure error) (Counts, error)) (err error) {
	b.mu.Lock()
	b.isSettling = true
	b.mu.Unlock()
	isSettled := false
	defer func() { b.endSettling(isSettled) }()
	for before := (*Counts)(nil); !isSettled; {
		b.takeTurn()
		own := b.handleInTurn(func() bool { return ctx.Err() == nil })
		all, err := sum(own, cmp.Or(b.failure(), ctx.Err()))
		if err != nil {
			return err
		}
		isSettled, before = before != nil && before.Handled == all.Sent, &all
	}
	return nil
}

func (b *inbox) takeTurn() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.isHandling {
		b.handlerLeft.Wait()
	}
	b.isHandling = true
}

// endSettling returns when no handler runs.
func (b *inbox) endSettling(isSettled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.isSettling = false; b.isHandling; {
		b.handlerLeft.Wait()
	}
	if isSettled {
		b.epoch.Add(1)
		b.due, b.later = append(b.due, b.later...), nil
	}
}
