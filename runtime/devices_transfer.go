package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
	"github.com/golaunch/golaunch/runtime/internal/talkative"
	"github.com/golaunch/golaunch/runtime/internal/transfer"
)

// SendBuffer gives a device's buffer to a locale's [RecvBuffer] of the same tag.
// These tags are apart from those of [Send], whose other rules hold.
//
// It waits for the work queued on s, a stream of the buffer's device, and returns
// once data may be reused. Between GPUs of one node the data stays on the GPUs,
// and [Locale.Close] waits until it has been received or its receiver closes.
func SendBuffer(ctx context.Context, l *Locale, to, tag int, s device.Stream, data device.Buffer) error {
	if err := l.transferEndpoint().Send(ctx, to, tag, s, data); err != nil {
		return fmt.Errorf("sending a buffer from locale %d to %d with tag %d: %w", l.ID, to, tag, err)
	}
	return nil
}

// RecvBuffer waits for the work queued on s and for the next buffer from a locale
// with a tag, and returns how many bytes it put at the start of into. The two
// devices may be of different kinds. If into is too small or ctx ends, the
// message stays for the next RecvBuffer.
func RecvBuffer(ctx context.Context, l *Locale, from, tag int, s device.Stream, into device.Buffer) (n int, err error) {
	if n, err = l.transferEndpoint().Recv(ctx, from, tag, s, into); err != nil {
		return 0, fmt.Errorf("receiving a buffer on locale %d from %d with tag %d: %w", l.ID, from, tag, err)
	}
	return n, nil
}

// transferEndpoint makes it on first use, so that Init and Close link no messages
// into a program that sends none.
func (l *Locale) transferEndpoint() *transfer.Endpoint {
	talkative.Declare()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.transfers == nil {
		l.transfers = transfer.New(transferLink{l})
	}
	return l.transfers
}

func (l *Locale) closeTransfers() {
	l.mu.Lock()
	transfers := l.transfers
	l.mu.Unlock()
	if transfers != nil {
		transfers.Close()
	}
}

// transferLink carries device buffers as messages.
type transferLink struct{ locale *Locale }

var transferSpaces = [...]comm.Space{transfer.Data: comm.DeviceSpace, transfer.Replies: comm.DeviceReplySpace}

func (t transferLink) Send(ctx context.Context, lane transfer.Lane, to, tag int, data []byte) error {
	return t.locale.session.Send(ctx, transferSpaces[lane], to, tag, 0, data)
}

func (t transferLink) Recv(ctx context.Context, lane transfer.Lane, from, tag int, into []byte) (int, error) {
	size, err := t.locale.session.Recv(ctx, transferSpaces[lane], from, tag, 0, into)
	if long, ok := errors.AsType[*match.TooLongError](err); ok {
		return long.Bytes, nil
	}
	return size, err
}

func (t transferLink) Neighbours(ctx context.Context) ([]int, error) {
	l := t.locale
	if err := l.session.Reach(ctx, l.ID); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(l.session.Near()), func(id int) bool { return id == l.ID }), nil
}
