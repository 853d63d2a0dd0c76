package runtime

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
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
			result, err = codec.Decode[T](encoded, t)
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
			length, n := binary.Uvarint(joined)
			values[id], err = codec.Decode[T](joined[n:][:length], t)
			joined = joined[n:][length:]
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
		to = append(binary.AppendUvarint(to, uint64(len(value))), value...)
	}
	return to, nil
}

// AllReduce folds all locales' values with combine, such as [Sum], and returns
// the same result everywhere. Locale 0 does the folding, in order of locale ID,
// so combine need not commute and floating-point results repeat exactly.
func AllReduce[T any](ctx context.Context, l *Locale, value T, combine func(a, b T) T) (result T, err error) {
	t := codec.For[T]()
	fold := func(to []byte, values [][]byte) ([]byte, error) {
		folded, err := codec.Decode[T](values[0], t)
		for id := 1; id < len(values) && err == nil; id++ {
			var next T
			if next, err = codec.Decode[T](values[id], t); err == nil {
				folded = combine(folded, next)
			}
		}
		if err != nil {
			return nil, err
		}
		return codec.Append(to, t, folded)
	}
	err = l.session.Collective(ctx, comm.Signature{Name: "AllReduce", Type: t}, func(r *comm.Round) error {
		r.DecideBy(ruleOf(combine))
		sent, err := codec.Append(r.Buffer(), t, value)
		encoded, err := r.Agree(sent, err, fold)
		if err == nil {
			result, err = codec.Decode[T](encoded, t)
		}
		return err
	})
	return result, err
}
