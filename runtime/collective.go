package runtime

import (
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Barrier returns when every locale has called it.
func (l *Locale) Barrier(ctx context.Context) error {
	return l.session.Collective(ctx, comm.Signature{Name: "Barrier"}, func(r *comm.Round) error {
		_, err := r.Agree(nil, nil, nil)
		return err
	})
}

// Broadcast returns root's value on every locale. The others' values are ignored.
func Broadcast[T any](ctx context.Context, l *Locale, root int, value T) (result T, err error) {
	t := codec.For[T]()
	signature := comm.Signature{Name: "Broadcast", Type: t, Terms: "root", Numbers: [3]int{root}}
	err = l.session.Collective(ctx, signature, func(r *comm.Round) (err error) {
		var sent []byte
		if root < 0 || root >= l.NumLocales {
			err = fmt.Errorf("the root must be a locale from 0 to %d, not %d", l.NumLocales-1, root)
		} else if l.ID == root {
			sent, err = codec.Append(r.Buffer(), t, value)
		}
		encoded, err := r.Agree(sent, err, func(to []byte, values [][]byte) ([]byte, error) { return append(to, values[root]...), nil })
		if err == nil {
			result, err = codec.Decode[T](encoded, t, l.session.Handles())
		}
		return err
	})
	return result, err
}

// AllGather returns every locale's value, indexed by locale ID.
func AllGather[T any](ctx context.Context, l *Locale, value T) (values []T, err error) {
	t := codec.For[T]()
	err = l.session.Collective(ctx, comm.Signature{Name: "AllGather", Type: t}, func(r *comm.Round) error {
		sent, err := codec.Append(r.Buffer(), t, value)
		joined, err := r.Agree(sent, err, join)
		values = make([]T, l.NumLocales)
		for id := 0; id < len(values) && err == nil; id++ {
			var encoded []byte
			encoded, joined = fabric.CutField(joined)
			values[id], err = codec.Decode[T](encoded, t, l.session.Handles())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

func join(to []byte, values [][]byte) ([]byte, error) {
	for _, value := range values {
		to = fabric.AppendField(to, value)
	}
	return to, nil
}

// AllReduce folds all locales' values with combine, such as [Sum], and returns
// the same result everywhere. The fold goes in order of locale ID, so combine need
// not commute and floating-point results repeat exactly. A function of your own
// runs on locale 0 alone.
func AllReduce[T any](ctx context.Context, l *Locale, value T, combine func(a, b T) T) (result T, err error) {
	t, handles := codec.For[T](), l.session.Handles()
	decide := func(to []byte, values [][]byte) ([]byte, error) { return appendFold(to, values, t, handles, combine) }
	err = l.session.Collective(ctx, comm.Signature{Name: "AllReduce", Type: t}, func(r *comm.Round) error {
		r.DecideBy(ruleOf(combine, collective.Private))
		sent, err := codec.Append(r.Buffer(), t, value)
		encoded, err := r.Agree(sent, err, decide)
		if err == nil {
			result, err = codec.Decode[T](encoded, t, l.session.Handles())
		}
		return err
	})
	return result, err
}

// Scan returns the fold of the values of locales 0 to l.ID, in that order. Each
// locale runs its own combine.
func Scan[T any](ctx context.Context, l *Locale, value T, combine func(a, b T) T) (result T, err error) {
	t := codec.For[T]()
	err = l.session.Collective(ctx, comm.Signature{Name: "Scan", Type: t}, func(r *comm.Round) error {
		r.DecideBy(ruleOf(combine, collective.Fixed))
		sent, err := codec.Append(r.Buffer(), t, value)
		joined, err := r.Agree(sent, err, join)
		if err != nil {
			return err
		}
		values := make([][]byte, l.ID+1)
		for id := range values {
			values[id], joined = fabric.CutField(joined)
		}
		result, err = fold(values, t, l.session.Handles(), combine)
		return err
	})
	return result, err
}

// fold combines some encoded values, from the first to the last.
func fold[T any](values [][]byte, t *codec.Type, handles *codec.Handles, combine func(a, b T) T) (T, error) {
	folded, err := codec.Decode[T](values[0], t, handles)
	for id := 1; id < len(values) && err == nil; id++ {
		var next T
		if next, err = codec.Decode[T](values[id], t, handles); err == nil {
			folded = combine(folded, next)
		}
	}
	return folded, err
}

func appendFold[T any](to []byte, values [][]byte, t *codec.Type, handles *codec.Handles, combine func(a, b T) T) ([]byte, error) {
	folded, err := fold(values, t, handles, combine)
	if err != nil {
		return nil, err
	}
	return codec.Append(to, t, folded)
}
