package transfer

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// How long an unused parcel stays mapped. Mapping it again costs more than copying
// 256 MiB, but until then it stays allocated, and closing a lent one waits.
const (
	mappedFor     = time.Second
	lentMappedFor = 20 * time.Millisecond
)

// inbox is what a receiver keeps for one sender.
type inbox struct {
	*Endpoint
	from int
	// lastThroughHost is the size of the latest message that was no offer. A
	// receive that has room for a message from the start saves a copy.
	lastThroughHost atomic.Int64

	// mu also keeps the notices about a parcel in the order of their causes.
	mu       sync.Mutex
	kept     map[int][][]byte // by tag: messages that a receive had to leave
	mappings map[int64]*mapping
}

type mapping struct {
	device.Buffer
	owner  device.Device
	expiry *time.Timer
}

// call is one receive in progress.
type call struct {
	*inbox
	tag    int
	device device.Device
	stream device.Stream
	into   device.Buffer
}

// Recv fills the start of into once the work queued on s has ended, and returns
// the number of bytes. If into is too small or ctx ends, the message stays.
func (e *Endpoint) Recv(ctx context.Context, from, tag int, s device.Stream, into device.Buffer) (int, error) {
	d, err := prepare(ctx, s, into)
	if err != nil {
		return 0, err
	}
	e.mu.Lock()
	in := e.inboxes[from]
	if in == nil {
		in = &inbox{Endpoint: e, from: from, kept: map[int][][]byte{}, mappings: map[int64]*mapping{}}
		e.inboxes[from] = in
	}
	e.mu.Unlock()
	return call{in, tag, d, s, into}.receive(ctx)
}

// receive follows one message to its data, from an announcement to an offer to
// the host at the most.
func (c call) receive(ctx context.Context) (int, error) {
	lane, tag, waiting := Data, c.tag, ctx
	var answered []byte
	for {
		host, size, err := c.fetch(waiting, lane, tag)
		if err != nil {
			if answered != nil {
				c.keep(answered)
			}
			return 0, err
		}
		kind := host.Bytes()[size-1]
		if kind == holdsData {
			defer c.pinned.put(host)
			return c.copyFromHost(host, size)
		}
		message := slices.Clone(host.Bytes()[:size])
		c.pinned.put(host)
		lane, tag, waiting, answered = Data, c.tag, ctx, nil
		if kind == holdsWithdrawal {
			continue
		}
		o, err := readOffer(message)
		if err != nil {
			return 0, err
		}
		// If a notice cannot be sent, the next fetch has what the sender left, or says why not.
		switch fits := o.Bytes <= int64(c.into.Len()); {
		case kind == holdsAnnouncement && fits: // one that does not may yet be withdrawn
			_ = c.notify(c.background, c.from, awaited, o.Number)
			waiting = c.background // a sender that lends its buffer counts on this receive
		case kind == holdsOffer && !fits:
			c.keep(message)
			return 0, c.tooSmall(int(o.Bytes))
		case kind == holdsOffer:
			if mapped, err := c.copyFromParcel(o); mapped {
				return int(o.Bytes), err
			}
			_ = c.notify(c.background, c.from, refused, o.Number)
		}
		message[size-1] = holdsAnswered
		lane, tag, answered = Replies, int(o.Number), message
	}
}

func (c call) copyFromHost(host pinnedBuffer, size int) (int, error) {
	bytes := size - 1
	c.lastThroughHost.Store(int64(bytes))
	if bytes > c.into.Len() {
		c.keep(host.Bytes()[:size])
		return 0, c.tooSmall(bytes)
	}
	return bytes, copyNow(c.stream, c.into, host.Slice(0, bytes))
}

func readOffer(message []byte) (o offer, err error) {
	if body := message[:len(message)-1]; message[len(body)] == holdsFailure {
		return o, fmt.Errorf("the sender failed: %s", body)
	}
	_, err = binary.Decode(message, binary.LittleEndian, &o)
	return o, err
}

// fetch returns the next message, in host memory.
func (c call) fetch(ctx context.Context, lane Lane, tag int) (host pinnedBuffer, size int, err error) {
	for size = max(smallMessage, min(int(c.lastThroughHost.Load()), c.into.Len())) + 1; ; {
		if host, err = c.pinned.take(c.device, size); err != nil {
			return host, 0, err
		}
		room := host.Bytes()[:size]
		if kept := c.takeKept(lane); kept != nil {
			return host, copy(room, kept), nil
		}
		if size, err = c.link.Recv(ctx, lane, c.from, tag, room); err == nil && size <= len(room) {
			return host, size, nil
		}
		if c.pinned.put(host); err != nil {
			return host, 0, err
		}
		if size-1 > c.into.Len() {
			return host, 0, c.tooSmall(size - 1)
		}
	}
}

func (c call) tooSmall(bytes int) error {
	return fmt.Errorf("the message has %d bytes and the buffer only %d; it stays, to be received into a larger one", bytes, c.into.Len())
}

// keep puts back a message of at most smallMessage bytes.
func (c call) keep(message []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept[c.tag] = append(c.kept[c.tag], slices.Clone(message))
}

func (c call) takeKept(lane Lane) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := c.kept[c.tag]
	if lane != Data || len(kept) == 0 {
		return nil
	}
	if c.kept[c.tag] = kept[1:]; len(kept) == 1 {
		delete(c.kept, c.tag)
	}
	return kept[0]
}

func (c call) copyFromParcel(o offer) (mapped bool, err error) {
	importer, ok := c.device.(backend.Exporter)
	if !ok {
		return false, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.mappings[o.Parcel]
	if m != nil && m.owner != c.device {
		c.unmap(o.Parcel)
		m = nil
	}
	if m == nil {
		buffer, err := importer.Import(o.Handle, int(o.ParcelBytes))
		if err != nil {
			return false, err
		}
		in, id := c.inbox, o.Parcel
		m = &mapping{buffer, c.device, time.AfterFunc(mappedFor, func() {
			in.mu.Lock()
			defer in.mu.Unlock()
			in.unmap(id)
		})}
		c.mappings[id] = m
	}
	m.expiry.Stop()
	err = copyNow(c.stream, c.into, m.Slice(int(o.Offset), int(o.Offset+o.Bytes)))
	if o.Lent {
		m.expiry.Reset(lentMappedFor)
	} else {
		m.expiry.Reset(mappedFor)
	}
	_ = c.notify(c.background, c.from, taken, o.Number) // the data is here even if its sender has gone
	return true, err
}

func (in *inbox) unmap(parcel int64) {
	if m := in.mappings[parcel]; m != nil {
		delete(in.mappings, parcel)
		m.expiry.Stop()
		_ = m.Close()                                           // it fails only if the device was closed first
		_ = in.notify(in.background, in.from, unmapped, parcel) // a sender that has gone frees nothing
	}
}

func (in *inbox) unmapAll() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for parcel := range in.mappings {
		in.unmap(parcel)
	}
}
