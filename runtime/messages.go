package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
	"github.com/golaunch/golaunch/runtime/internal/talkative"
)

// Send gives data to a locale's [Recv] of the same tag, which may be any int.
// T is a type without pointers. Messages between two locales keep their order
// within a tag.
//
// Send returns once data may be reused. It does not wait for the Recv, unless
// 64 MiB are already pending for that locale. After an error, nothing was sent.
func Send[T any](ctx context.Context, l *Locale, to, tag int, data []T) error {
	t := codec.For[T]()
	err := t.CheckPlain()
	if err == nil {
		err = l.session.Send(ctx, comm.UserSpace, to, tag, t.Hash, codec.Bytes(data))
	}
	if err != nil {
		talkative.Declare() // here, where it costs nothing
		return fmt.Errorf("sending from locale %d to %d with tag %d: %w", l.ID, to, tag, err)
	}
	return nil
}

// Recv waits for the next message from a locale with a tag, and returns how many
// elements it put at the start of into. After an error, such as too short a
// buffer, another T or the end of ctx, the message stays for the next Recv.
func Recv[T any](ctx context.Context, l *Locale, from, tag int, into []T) (n int, err error) {
	var bytes int
	t := codec.For[T]()
	if err = t.CheckPlain(); err == nil {
		bytes, err = l.session.Recv(ctx, comm.UserSpace, from, tag, t.Hash, codec.Bytes(into))
	}
	if err == nil {
		return bytes / t.Width(), nil
	}
	talkative.Declare() // here, where it costs nothing
	if long, ok := errors.AsType[*match.TooLongError](err); ok {
		err = fmt.Errorf("the message has %d elements, and the buffer holds %d; it stays for a larger one", long.Bytes/t.Width(), len(into))
	} else if errors.Is(err, fabric.ErrOtherCheck) {
		err = fmt.Errorf("%w than %v; it stays for a Recv of the sender's type", err, t)
	}
	return 0, fmt.Errorf("receiving on locale %d from %d with tag %d: %w", l.ID, from, tag, err)
}

// RecvAny takes the oldest message with a tag from any locale, in a slice of its
// own. After an error, such as another T or the end of ctx, the message stays.
//
// It does not wait for ever: it fails once for each locale that has died, and
// whenever no other locale is left.
func RecvAny[T any](ctx context.Context, l *Locale, tag int) (from int, data []T, err error) {
	talkative.Declare()
	var bytes []byte
	t := codec.For[T]()
	if err = t.CheckPlain(); err == nil {
		from, bytes, err = l.session.RecvAny(ctx, comm.UserSpace, tag, t.Hash)
	}
	if err == nil {
		return from, codec.Elements[T](bytes), nil
	}
	if errors.Is(err, fabric.ErrOtherCheck) {
		err = fmt.Errorf("%w than %v; it stays for a receive of the sender's type", err, t)
	}
	return 0, nil, fmt.Errorf("receiving on locale %d from any locale with tag %d: %w", l.ID, tag, err)
}
