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

// parcel is device memory that holds one message at a time for one receiver.
type parcel struct {
	device.Buffer
	owner  device.Device
	id     int64
	handle backend.MemoryHandle

	lent bool // it is the program's own allocation, which closing only gives back

	offer  offer // of the message in it; zero if there is none
	mapped bool  // by the receiver, who must let go before it is closed
}

// outbox holds the parcels for one receiver.
type outbox struct {
	*Endpoint
	to int

	mu      sync.Mutex
	closed  bool // to parcels: the receiver is on another node, cannot map them, or has gone
	parcels []*parcel
	numbers int64
	answers map[int64]chan struct{} // by the number of an announcement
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
		out = &outbox{Endpoint: e, to: to, closed: !slices.Contains(neighbours, to), answers: map[int64]chan struct{}{}, changed: make(chan struct{})}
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
		bytes += int(p.offer.Bytes)
	}
	return bytes, o.changed
}

// expectAnswer numbers an announcement. The channel is nil if none should be made.
func (o *outbox) expectAnswer() (number int64, isAwaited <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return 0, nil
	}
	o.numbers++
	o.answers[o.numbers] = make(chan struct{})
	return o.numbers, o.answers[o.numbers]
}

// forgetAnswer returns the channel of one that was still expected.
func (o *outbox) forgetAnswer(number int64) chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer delete(o.answers, number)
	return o.answers[number]
}

// reserve finds a parcel to copy a message into, or nil if it should go through the host.
func (o *outbox) reserve(ctx context.Context, m sending) (*parcel, offer) {
	for pending, changed := o.backlog(); pending >= mostOffered; pending, changed = o.backlog() {
		select {
		case <-changed:
		case <-time.After(patience):
			return nil, offer{}
		case <-ctx.Done():
			return nil, offer{}
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, offer{}
	}
	p := o.find(func(p *parcel) bool {
		return !p.lent && p.offer.Number == 0 && p.owner == m.device && suits(p, m.data.Len())
	})
	if p == nil {
		if buffer, err := m.device.Alloc(roundUp(m.data.Len())); err == nil {
			p = o.export(&parcel{Buffer: buffer, owner: m.device})
		}
	}
	if p == nil {
		return nil, offer{}
	}
	return p, o.assign(p, 0, m.data.Len())
}

// lend makes a parcel of the message's own allocation, unless that is on offer already.
func (o *outbox) lend(m sending) (where offer, lent bool) {
	loan, offset := m.device.(backend.Exporter).Lend(m.data)
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.find(func(p *parcel) bool { return p.lent && p.owner == m.device && p.Handle() == loan.Handle() })
	if p == nil && !o.closed {
		p = o.export(&parcel{Buffer: loan, owner: m.device, lent: true})
	} else {
		_ = loan.Close() // giving back cannot fail
	}
	if p == nil || p.offer.Number != 0 || o.closed {
		return offer{}, false
	}
	return o.assign(p, offset, m.data.Len()), true
}

func (o *outbox) find(matches func(*parcel) bool) *parcel {
	if i := slices.IndexFunc(o.parcels, matches); i >= 0 {
		return o.parcels[i]
	}
	return nil
}

// export adds a new parcel, or else closes it and returns nil.
func (o *outbox) export(p *parcel) *parcel {
	var err error
	if p.handle, err = p.owner.(backend.Exporter).Export(p.Buffer); err != nil {
		o.closed = true
		_ = p.Close() // the way through the host meets any fault of the device
		return nil
	}
	o.numbers++
	p.id, o.parcels = o.numbers, append(o.parcels, p)
	return p
}

func (o *outbox) assign(p *parcel, offset, bytes int) offer {
	o.numbers++
	p.offer = offer{o.numbers, p.id, int64(p.Len()), int64(offset), int64(bytes), p.lent, p.handle}
	return p.offer
}

// awaitTaken takes no context, since the receiver is copying from the program's buffer.
func (o *outbox) awaitTaken(number int64) {
	for {
		o.mu.Lock()
		p, changed := o.find(func(p *parcel) bool { return p.offer.Number == number }), o.changed
		o.mu.Unlock()
		if p == nil {
			return
		}
		<-changed
	}
}

func (o *outbox) withdraw(number int64) {
	o.update(func(p *parcel) {
		if p.offer.Number == number {
			p.offer = offer{}
		}
	})
}

// update changes the parcels, and closes those that neither side then needs.
func (o *outbox) update(change func(*parcel)) {
	var unused []*parcel
	o.mu.Lock()
	o.parcels = slices.DeleteFunc(o.parcels, func(p *parcel) bool {
		if change(p); p.offer.Number != 0 || p.mapped {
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
		o.heed(n)
	}
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	// A parcel that a send may still be filling, or that the receiver may map
	// after this locale's Close, stays until the process ends.
	o.update(func(p *parcel) {
		p.offer.Bytes, p.mapped = 0, p.mapped && !p.lent && o.background.Err() != nil
		if p.lent {
			p.offer = offer{}
		}
	})
}

func (o *outbox) heed(n notice) {
	switch n.Kind {
	case awaited:
		if isAwaited := o.forgetAnswer(n.Subject); isAwaited != nil {
			close(isAwaited)
		}
	case refused:
		o.mu.Lock()
		defer o.mu.Unlock()
		o.closed = true
		p := o.find(func(p *parcel) bool { return p.offer.Number == n.Subject })
		go o.sendRefused(n.Subject, p.owner, p.Slice(int(p.offer.Offset), int(p.offer.Offset+p.offer.Bytes)))
	default:
		o.update(func(p *parcel) {
			if n.Kind == taken && p.offer.Number == n.Subject {
				p.offer, p.mapped = offer{}, true
			} else if n.Kind == unmapped && p.id == n.Subject {
				p.mapped = false
			}
		})
	}
}

// sendRefused sends the data of an offer through the host after all.
func (o *outbox) sendRefused(number int64, d device.Device, data device.Buffer) {
	defer o.withdraw(number)
	s, err := d.NewStream()
	if err == nil {
		err = errors.Join(o.sendThroughHost(o.background, sending{Replies, o.to, int(number), d, s, data}), s.Close())
	}
	if err != nil {
		_ = o.link.Send(o.background, Replies, o.to, int(number), append([]byte(err.Error()), holdsFailure)) // or the receiver has gone
	}
}
