package transfer

import (
	"context"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

const (
	// smallMessage is the size up to which the way through the host is as quick.
	smallMessage = 64 << 10
	// largeMessage is the size from which a second copy costs more than asking
	// whether the receiver waits. Its answer gets a few times as long as that copy.
	largeMessage          = 32 << 20
	answerPerLargeMessage = 200 * time.Microsecond
	// Once mostOffered bytes wait for one receiver, a send waits up to patience
	// for it to take some. Then it goes through the host, where a receive of its
	// own tag lets it pass.
	mostOffered = 64 << 20
	patience    = 100 * time.Millisecond
)

// sending is one send in progress.
type sending struct {
	lane    Lane
	to, tag int
	device  device.Device
	stream  device.Stream
	data    device.Buffer
}

// Send sends what data holds once the work queued on s has ended.
func (e *Endpoint) Send(ctx context.Context, to, tag int, s device.Stream, data device.Buffer) error {
	d, err := prepare(ctx, s, data)
	if err != nil {
		return err
	}
	m := sending{Data, to, tag, d, s, data}
	if _, ok := d.(backend.Exporter); !ok || data.Len() <= smallMessage || data.Bytes() != nil {
		return e.sendThroughHost(ctx, m)
	}
	out, err := e.outbox(ctx, to)
	if err != nil {
		return err
	}
	if data.Len() >= largeMessage {
		return out.announce(ctx, m)
	}
	return out.sendCopy(ctx, m)
}

func (e *Endpoint) sendThroughHost(ctx context.Context, m sending) error {
	host, err := e.pinned.take(m.device, m.data.Len()+1)
	if err != nil {
		return err
	}
	defer e.pinned.put(host)
	if err := copyNow(m.stream, host.Buffer, m.data); err != nil {
		return err
	}
	return e.link.Send(ctx, m.lane, m.to, m.tag, append(host.Bytes()[:m.data.Len()], holdsData))
}

func (o *outbox) sendCopy(ctx context.Context, m sending) error {
	p, where := o.reserve(ctx, m)
	if p == nil {
		return o.sendThroughHost(ctx, m)
	}
	if err := copyNow(m.stream, p.Buffer, m.data); err != nil {
		o.withdraw(where.Number)
		return err
	}
	return o.sendOffer(ctx, m, where)
}

func (o *outbox) sendOffer(ctx context.Context, m sending, where offer) error {
	err := o.link.Send(ctx, m.lane, m.to, m.tag, append(encode(where), holdsOffer))
	if err != nil {
		o.withdraw(where.Number)
	}
	return err
}

// announce holds the message's place in its tag, and then sends it as suits the receiver.
func (o *outbox) announce(ctx context.Context, m sending) (err error) {
	number, isAwaited := o.expectAnswer()
	if isAwaited == nil {
		return o.sendThroughHost(ctx, m)
	}
	defer o.forgetAnswer(number)
	if err := o.link.Send(ctx, m.lane, m.to, m.tag, append(encode(offer{Number: number, Bytes: int64(m.data.Len())}), holdsAnnouncement)); err != nil {
		return err
	}
	m.lane, m.tag = Replies, int(number)
	defer func() {
		if err != nil {
			go o.link.Send(o.background, m.lane, m.to, m.tag, []byte{holdsWithdrawal}) //nolint:errcheck // a receiver that has gone waits for nothing
		}
	}()
	select {
	case <-isAwaited:
		if where, lent := o.lend(m); lent {
			defer o.awaitTaken(where.Number)
			return o.sendOffer(ctx, m, where)
		}
	case <-time.After(answerPerLargeMessage * time.Duration(m.data.Len()/largeMessage)):
	}
	return o.sendCopy(ctx, m)
}
