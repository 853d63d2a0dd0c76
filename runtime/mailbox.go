package runtime

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/mailbox"
)

// Mailbox gathers small items into large messages, as Chapel's aggregators do. Its
// methods are safe for concurrent use.
type Mailbox[T any] struct {
	handle  codec.Handle
	box     mailbox.Box[T]
	session *comm.Session
	number  int // the same on all locales
	closed  atomic.Bool
}

// NewMailbox is a collective. T is a type without pointers.
//
// Handle runs on the locale that the items were posted to, one call at a time, and
// gets each sender's items in order. It may Post, but must not call a collective or
// keep items. If it panics, Wait returns that as an error on every locale.
//
// It runs within that locale's Post, Wait and Close. If a sender would otherwise be
// held up, it also runs beside a call in which the locale waits for others.
func NewMailbox[T any](ctx context.Context, l *Locale, handle func(from int, items []T)) (*Mailbox[T], error) {
	t, m := codec.For[T](), &Mailbox[T]{session: l.session}
	var isMade atomic.Bool // before that, handle could not know its mailbox
	defer isMade.Store(true)
	isAsleep := func() bool { return isMade.Load() && l.session.IsAsleep() }
	err := l.session.Collective(ctx, comm.Signature{Name: "NewMailbox", Type: t}, func(r *comm.Round) error {
		problem := cmp.Or(t.CheckPlain(), r.Unreachable())
		if handle == nil {
			problem = errors.New("handle is nil; give a function on every locale")
		}
		if _, err := r.Agree(nil, problem, nil); err != nil {
			return err
		}
		port, err := l.session.OpenPort(r, m.box.Init(l.ID, l.NumLocales, len(l.session.Near()) < l.NumLocales, handle, isAsleep))
		if err != nil {
			return err
		}
		m.box.Connect(port)
		m.number = r.Number()
		l.session.Handles().Add(&m.handle, r.ID(), m)
		if _, err = r.Agree(nil, nil, nil); err != nil {
			m.free()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Post queues an item for a locale, which may be this one. Outside a handler it
// waits while that locale is far behind, so memory stays bounded. It looks at ctx
// only when it starts a new message. After an error, the item was not posted.
func (m *Mailbox[T]) Post(ctx context.Context, to int, item T) error {
	return m.box.Post(ctx, to, item)
}

// Wait is a collective that returns when every item has been handled, also those
// that handlers posted. The mailbox can then be used again.
func (m *Mailbox[T]) Wait(ctx context.Context) error { return m.settle(ctx, "Mailbox.Wait") }

// Close is a collective that waits as Wait does, and ends the mailbox even if that
// fails. A second call does nothing.
func (m *Mailbox[T]) Close(ctx context.Context) error {
	if m.closed.Swap(true) {
		return nil
	}
	defer m.free()
	return m.settle(ctx, "Mailbox.Close")
}

func (m *Mailbox[T]) free() {
	m.session.Handles().Remove(&m.handle)
	m.box.Close(backend.Closed("mailbox"))
}

func (m *Mailbox[T]) settle(ctx context.Context, name string) error {
	return m.session.Collective(ctx, comm.Signature{Name: name, Terms: "number", Numbers: [3]int{m.number}}, func(r *comm.Round) error {
		t := codec.For[mailbox.Counts]()
		add := func(to []byte, all [][]byte) ([]byte, error) { return appendFold(to, all, t, nil, mailbox.Counts.Plus) }
		return m.box.Settle(ctx, func(own mailbox.Counts, failure error) (mailbox.Counts, error) {
			sent, _ := codec.Append(r.Buffer(), t, own) // it has no pointers
			sum, err := r.Agree(sent, failure, add)
			if err != nil {
				return mailbox.Counts{}, err
			}
			return codec.Decode[mailbox.Counts](sum, t, nil)
		})
	})
}
