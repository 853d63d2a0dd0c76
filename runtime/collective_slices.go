package runtime

import (
	"cmp"
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/blocks"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
)

// AllToAll sends out[id] to each locale, and returns what each sent to this one.
// T is a type without pointers, and the slices may have any lengths.
func AllToAll[T any](ctx context.Context, l *Locale, out [][]T) ([][]T, error) {
	t := codec.For[T]()
	in := make([][]T, l.NumLocales)
	err := l.session.Collective(ctx, comm.Signature{Name: "AllToAll", Type: t}, func(r *comm.Round) error {
		problem := cmp.Or(t.CheckPlain(), r.Unreachable())
		if len(out) != l.NumLocales {
			problem = fmt.Errorf("out has %d slices; give one for each of the %d locales", len(out), l.NumLocales)
		}
		if _, err := r.Agree(nil, problem, nil); err != nil {
			return err
		}
		// The lengths go first, so that the elements can arrive in their place.
		lengths, sends, receives := make([]int, 2*len(out)), make([]comm.Parcel, len(out)), make([]comm.Parcel, len(out))
		sent, expected := lengths[:len(out)], lengths[len(out):]
		exchange := func(parts func(id int) (send, receive []byte)) error {
			for i := range out {
				id := (l.ID + i) % len(out) // so that not all start with the same locale
				sends[i].Peer, receives[i].Peer = id, id
				sends[i].Data, receives[i].Data = parts(id)
			}
			return r.Exchange(sends, receives)
		}
		if err := exchange(func(id int) (send, receive []byte) {
			sent[id] = len(out[id])
			return codec.Bytes(sent[id : id+1]), codec.Bytes(expected[id : id+1])
		}); err != nil {
			return err
		}
		return exchange(func(id int) (send, receive []byte) {
			in[id] = make([]T, expected[id])
			return codec.Bytes(out[id]), codec.Bytes(in[id])
		})
	})
	if err != nil {
		return nil, err
	}
	return in, nil
}

// shareBytes is the least that is worth a locale's while to fold.
const shareBytes = 16 << 10

// AllReduceSlice replaces each element of data with the fold of all locales'
// elements at that index, in order of locale ID. T is a type without pointers,
// and all locales give the same length and combine, which may run on any of them.
func AllReduceSlice[T any](ctx context.Context, l *Locale, data []T, combine func(a, b T) T) error {
	t := codec.For[T]()
	signature := comm.Signature{Name: "AllReduceSlice", Type: t, Terms: "length", Numbers: [3]int{len(data)}}
	return l.session.Collective(ctx, signature, func(r *comm.Round) error {
		r.DecideBy(ruleOf(combine, collective.Fixed))
		problem := cmp.Or(t.CheckPlain(), r.Unreachable())
		if folders := min(l.NumLocales, len(data), len(data)*t.Width()/shareBytes); folders > 1 || problem != nil {
			if _, err := r.Agree(nil, problem, nil); err != nil {
				return err
			}
			return reduceInShares(r, l, data, folders, combine)
		}
		result, err := r.Agree(codec.Bytes(data), nil, func(to []byte, parts [][]byte) ([]byte, error) {
			folded, next := make([]T, len(data)), make([]T, len(data))
			copy(codec.Bytes(folded), parts[0])
			for _, part := range parts[1:] {
				copy(codec.Bytes(next), part)
				foldInto(folded, next, combine)
			}
			return append(to, codec.Bytes(folded)...), nil
		})
		copy(codec.Bytes(data), result)
		return err
	})
}

func foldInto[T any](folded, next []T, combine func(a, b T) T) {
	for i, value := range next {
		folded[i] = combine(folded[i], value)
	}
}

// reduceInShares has some locales, evenly spread, each fold one share of data.
func reduceInShares[T any](r *comm.Round, l *Locale, data []T, folders int, combine func(a, b T) T) error {
	shares := blocks.Layout{Length: len(data), Owners: folders}
	var own []T
	withFolders := make([]comm.Parcel, folders)
	for i := range withFolders {
		lo, hi := shares.Bounds(i)
		withFolders[i] = comm.Parcel{Peer: i * l.NumLocales / folders, Data: codec.Bytes(data[lo:hi])}
		if withFolders[i].Peer == l.ID {
			own = data[lo:hi]
		}
	}
	var parts [][]T
	var withAll []comm.Parcel
	for id := 0; id < l.NumLocales && own != nil; id++ {
		parts = append(parts, make([]T, len(own)))
		withAll = append(withAll, comm.Parcel{Peer: id, Data: codec.Bytes(parts[id])})
	}
	if err := r.Exchange(withFolders, withAll); err != nil {
		return err
	}
	for id := range withAll {
		if id > 0 {
			foldInto(parts[0], parts[id], combine)
		}
		withAll[id].Data = codec.Bytes(parts[0])
	}
	return r.Exchange(withAll, withFolders)
}
