package transfer

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

const (
	// smallMessage is the size up to which the way through the host is as quick.
	smallMessage = 64 << 10
	// Once mostOffered bytes wait for one receiver, a send waits up to patience
	// for it to take some. Then it goes through the host, where a receive of its
	// own tag lets it pass.
	mostOffered = 64 << 20
	patience    = 100 * time.Millisecond
)

// Send sends what data holds once the work queued on s has ended.
func (e *Endpoint) Send(ctx context.Context, to, tag int, s device.Stream, data device.Buffer) error {
	d, err := prepare(ctx, s, data)
	if err != nil {
		return err
	}
	if exporter, ok := d.(backend.Exporter); ok && data.Len() > smallMessage && data.Bytes() == nil {
		out, err := e.outbox(ctx, to)
		if err != nil {
			return err
		}
		if p := out.reserve(ctx, d, exporter, data.Len()); p != nil {
			return out.offer(ctx, tag, s, p, data)
		}
	}
	return e.sendThroughHost(ctx, Data, to, tag, d, s, data)
}

func (e *Endpoint) sendThroughHost(ctx context.Context, lane Lane, to, tag int, d device.Device, s device.Stream, data device.Buffer) error {
	host, err := e.pinned.take(d, data.Len()+1)
	if err != nil {
		return err
	}
	defer e.pinned.put(host)
	if err := copyNow(s, host.Buffer, data); err != nil {
		return err
	}
	return e.link.Send(ctx, lane, to, tag, append(host.Bytes()[:data.Len()], holdsData))
}

// parcel is device memory that holds one message at a time for one receiver.
type parcel struct {
	device.Buffer
	owner  device.Device
	id     int64
	handle backend.MemoryHandle

	offer  int64 // the number of the message in it, or 0
	bytes  int   // of that message
	mapped bool  // by the receiver, who must let go before it is freed
}

// outbox holds the parcels for one receiver.
type outbox struct {
	*Endpoint
	to int

	mu      sync.Mutex
	closed  bool // to parcels: the receiver is on another node, cannot map them, or has gone
	parcels []*parcel
	numbers int64
	changed chan struct{}
}

func (e *Endpoint) outbox(ctx context.Context, to int) (*outbox, error) {
	neighbours, err := e.link.Neighbours(ctx)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	out := e.outboxes[to]
	if out == nil {
		out = &outbox{Endpoint: e, to: to, closed: !slices.Contains(neighbours, to), changed: make(chan struct{})}
		if e.outboxes[to] = out; !out.closed {
			go out.listen()
		}
	}
	return out, nil
}

// backlog returns the bytes on offer, and a channel that is closed when they fall.
func (o *outbox) backlog() (bytes int, changed <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.parcels {
		bytes += p.bytes
	}
	return bytes, o.changed
}

// reserve returns nil if the message should go through the host.
func (o *outbox) reserve(ctx context.Context, d device.Device, exporter backend.Exporter, bytes int) *parcel {
	for pending, changed := o.backlog(); pending >= mostOffered; pending, changed = o.backlog() {
		select {
		case <-changed:
		case <-time.After(patience):
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil
	}
	o.numbers++
	for _, p := range o.parcels {
		if p.offer == 0 && p.owner == d && suits(p, bytes) {
			p.offer, p.bytes = o.numbers, bytes
			return p
		}
	}
	buffer, err := d.Alloc(roundUp(bytes))
	if err != nil {
		return nil
	}
	handle, err := exporter.Export(buffer)
	if err != nil {
		o.closed = true
		_ = buffer.Close() // the way through the host meets any fault of the device
		return nil
	}
	p := &parcel{Buffer: buffer, owner: d, id: o.numbers, handle: handle, offer: o.numbers, bytes: bytes}
	o.parcels = append(o.parcels, p)
	return p
}

func (o *outbox) offer(ctx context.Context, tag int, s device.Stream, p *parcel, data device.Buffer) error {
	number := p.offer
	err := copyNow(s, p.Buffer, data)
	if err == nil {
		err = o.link.Send(ctx, Data, o.to, tag, append(encode(offer{number, p.id, int64(p.Len()), int64(data.Len()), p.handle}), holdsOffer))
	}
	if err != nil {
		o.withdraw(number)
	}
	return err
}

func (o *outbox) withdraw(number int64) {
	o.update(func(p *parcel) {
		if p.offer == number {
			p.offer, p.bytes = 0, 0
		}
	})
}

// update changes the parcels, and frees those that neither side then needs.
func (o *outbox) update(change func(*parcel)) {
	var unused []*parcel
	o.mu.Lock()
	o.parcels = slices.DeleteFunc(o.parcels, func(p *parcel) bool {
		if change(p); p.offer != 0 || p.mapped {
			return false
		}
		unused = append(unused, p)
		return true
	})
	close(o.changed)
	o.changed = make(chan struct{})
	o.mu.Unlock()
	for _, p := range unused {
		_ = p.Close() // it fails only if the device was closed first
	}
}

// listen follows the receiver's notices until it takes no more.
func (o *outbox) listen() {
	message := encode(notice{})
	for {
		var n notice
		_, err := o.link.Recv(o.background, Replies, o.to, 0, message)
		if err == nil {
			_, err = binary.Decode(message, binary.LittleEndian, &n)
		}
		if err != nil || n.Kind == leaving {
			break
		}
		if n.Kind == refused {
			go o.sendRefused(n.Subject)
			continue
		}
		o.update(func(p *parcel) {
			if n.Kind == taken && p.offer == n.Subject {
				p.offer, p.bytes, p.mapped = 0, 0, true
			} else if n.Kind == unmapped && p.id == n.Subject {
				p.mapped = false
			}
		})
	}
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	// A parcel that a send may still be filling stays until the process ends.
	if o.background.Err() == nil {
		o.update(func(p *parcel) { p.bytes, p.mapped = 0, false })
	}
}

// sendRefused sends the data of an offer after all, and no further offers.
func (o *outbox) sendRefused(number int64) {
	defer o.withdraw(number)
	o.mu.Lock()
	o.closed = true
	p := *o.parcels[slices.IndexFunc(o.parcels, func(p *parcel) bool { return p.offer == number })]
	o.mu.Unlock()
	s, err := p.owner.NewStream()
	if err == nil {
		err = errors.Join(o.sendThroughHost(o.background, Replies, o.to, int(number), p.owner, s, p.Slice(0, p.bytes)), s.Close())
	}
	if err != nil {
		_ = o.link.Send(o.background, Replies, o.to, int(number), append([]byte(err.Error()), holdsFailure)) // or the receiver has gone
	}
}
