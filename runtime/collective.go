package runtime

import (
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/pmi"
)

// Barrier returns when every locale has called it.
func (l *Locale) Barrier(ctx context.Context) error {
	return l.collective(ctx, "Barrier", func(r round) error {
		if l.NumLocales == 1 {
			return nil
		}
		return l.session.talk(r.ctx, (*pmi.Client).Barrier)
	})
}

// Broadcast returns root's value on every locale. The others' values are ignored.
func Broadcast[T any](ctx context.Context, l *Locale, root int, value T) (result T, err error) {
	if root < 0 || root >= l.NumLocales {
		return result, fmt.Errorf("the root of a Broadcast must be a locale from 0 to %d, not %d", l.NumLocales-1, root)
	}
	err = l.collective(ctx, "Broadcast", func(r round) error {
		var sent []byte
		if l.ID == root {
			sent = encode(l.ID, value)
		}
		result, err = share[T](r, root, sent)
		return err
	})
	return result, err
}

// AllGather returns every locale's value, indexed by locale ID.
func AllGather[T any](ctx context.Context, l *Locale, value T) (values []T, err error) {
	err = l.collective(ctx, "AllGather", func(r round) error {
		messages, err := r.exchange(encode(l.ID, value), 0, l.NumLocales)
		if err == nil {
			values, err = decodeAll[T](messages)
		}
		return err
	})
	return values, err
}

// AllReduce folds all locales' values with combine, such as [Sum], and returns
// the same result everywhere. Locale 0 does the folding, in order of locale ID,
// so combine need not commute and floating-point results repeat exactly.
func AllReduce[T any](ctx context.Context, l *Locale, value T, combine func(a, b T) T) (result T, err error) {
	err = l.collective(ctx, "AllReduce", func(r round) error {
		// With one reader, the requests grow with the locales, not their square.
		readTo := 0
		if l.ID == 0 {
			readTo = l.NumLocales
		}
		messages, err := r.exchange(encode(l.ID, value), 0, readTo)
		if err != nil {
			return err
		}
		var folded []byte
		if l.ID == 0 {
			folded = fold(messages, combine)
		}
		r.name += "Result"
		result, err = share[T](r, 0, folded)
		return err
	})
	return result, err
}

// Sum adds two numbers, for [AllReduce].
func Sum[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
	~float32 | ~float64 | ~complex64 | ~complex128](a, b T) T {
	return a + b
}

func fold[T any](messages [][]byte, combine func(a, b T) T) []byte {
	values, err := decodeAll[T](messages)
	if err != nil {
		return encodeFailure(err)
	}
	result := values[0]
	for _, value := range values[1:] {
		result = combine(result, value)
	}
	return encode(0, result)
}

// share gives every locale the message that root sent.
func share[T any](r round, root int, sent []byte) (value T, err error) {
	messages, err := r.exchange(sent, root, root+1)
	if err != nil {
		return value, err
	}
	return decode[T](root, messages[0])
}
