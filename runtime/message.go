package runtime

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/pmi"
)

// maxValueBytes limits one encoded value.
const maxValueBytes = 64 << 10

// A message's first byte. A locale that cannot send its value sends the reason,
// so that all fail together and none is left waiting.
const (
	tagValue   = 'v'
	tagFailure = 'f'
)

// round is one collective in progress.
type round struct {
	ctx    context.Context
	locale *Locale
	name   string
	number int
}

// key holds the collective's name, so that locales that disagree on which one
// they are in find nothing rather than the wrong value.
func (r round) key(sender int) string {
	return fmt.Sprintf("golaunch.%d.%s.%d", r.number, r.name, sender)
}

// exchange publishes this locale's message, if it has one, waits for all the
// locales, and returns the messages of those in [from, to).
func (r round) exchange(sent []byte, from, to int) ([][]byte, error) {
	if r.locale.NumLocales == 1 {
		return [][]byte{sent}, nil
	}
	messages := make([][]byte, to-from)
	err := r.locale.session.talk(r.ctx, func(client *pmi.Client) error {
		if sent != nil {
			if err := client.Put(r.key(r.locale.ID), sent); err != nil {
				return err
			}
		}
		if err := client.Barrier(); err != nil {
			return err
		}
		for i := range messages {
			message, err := client.Get(r.key(from + i))
			if errors.Is(err, pmi.ErrRefused) {
				message = encodeFailure(fmt.Errorf("locale %d sent nothing: all locales must call the same collectives in the same order", from+i))
			} else if err != nil {
				return err
			}
			messages[i] = message
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return messages, nil
}

// envelope lets gob carry nil pointers, which it refuses at the top level.
type envelope[T any] struct{ Value T }

func encode[T any](sender int, value T) []byte {
	message := bytes.NewBuffer([]byte{tagValue})
	if err := gob.NewEncoder(message).Encode(envelope[T]{value}); err != nil {
		return encodeFailure(fmt.Errorf("locale %d cannot send its %T: %w", sender, value, err))
	}
	if message.Len() > maxValueBytes {
		return encodeFailure(fmt.Errorf("locale %d's value takes %d bytes, over the limit of %d: send bulk data with MPI or NCCL",
			sender, message.Len(), maxValueBytes))
	}
	return message.Bytes()
}

func encodeFailure(err error) []byte { return append([]byte{tagFailure}, err.Error()...) }

func decode[T any](sender int, message []byte) (T, error) {
	var received envelope[T]
	if reason, failed := bytes.CutPrefix(message, []byte{tagFailure}); failed {
		return received.Value, errors.New(string(reason))
	}
	if err := gob.NewDecoder(bytes.NewReader(bytes.TrimPrefix(message, []byte{tagValue}))).Decode(&received); err != nil {
		return received.Value, fmt.Errorf("locale %d sent a value that is no %T: %w", sender, received.Value, err)
	}
	return received.Value, nil
}

func decodeAll[T any](messages [][]byte) ([]T, error) {
	values := make([]T, len(messages))
	for sender, message := range messages {
		var err error
		if values[sender], err = decode[T](sender, message); err != nil {
			return nil, err
		}
	}
	return values, nil
}
