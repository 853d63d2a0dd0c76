package comm

import (
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/linked"
)

// Send returns once data may be reused. After an error, nothing was sent.
func (s *Session) Send(ctx context.Context, space Space, to, tag int, check uint32, data []byte) error {
	linked.Messages()
	if err := s.Reach(ctx, to); err != nil {
		return err
	}
	span := traceStart("Send")
	e := s.endpoint
	e.mu.Lock()
	var serial uint64
	p, err := e.reach(to)
	header := fabric.Header{Kind: uint32(space), Tag: tag, Check: check, Size: len(data)}
	if err == nil && p.sendShort(header, data) {
		serial = p.sent
	} else if err == nil {
		op := e.startSend(p, header, data)
		e.wait(ctx, op)
		serial, err = op.serial, op.err
		e.recycle(op)
	}
	e.unlock()
	span.endSend(e.id, to, serial)
	return err
}

// Recv returns the size of the message. After an error, the message stays.
func (s *Session) Recv(ctx context.Context, space Space, from, tag int, check uint32, into []byte) (n int, err error) {
	linked.Messages()
	if err := s.Reach(ctx, from); err != nil {
		return 0, err
	}
	span := traceStart("Recv")
	e := s.endpoint
	e.mu.Lock()
	var serial uint64
	p, err := e.reach(from)
	if err == nil {
		op := e.post(p, fabric.Header{Kind: uint32(space), Tag: tag, Check: check}, into, false)
		if e.wait(ctx, op); op.err == nil {
			n, serial = len(op.data), op.serial
		}
		err = op.err
		e.recycle(op)
	}
	e.unlock()
	span.endRecv(from, e.id, serial)
	return n, err
}

// Call sends a request from NewCall, and returns the reply, in buffer if it fits.
func (s *Session) Call(ctx context.Context, to int, check uint32, request, buffer []byte) ([]byte, error) {
	if err := s.Reach(ctx, to); err != nil {
		return nil, err
	}
	span := traceCalling(request)
	reply, number, err := s.endpoint.call(ctx, to, check, request, buffer)
	span.endCalling(s.ID, to, number)
	return reply, err
}

// Reach waits until the job is joined, and says why if there is no way to a locale.
func (s *Session) Reach(ctx context.Context, id int) error {
	if id < 0 || id >= s.Locales {
		return fmt.Errorf("the job has only the locales from 0 to %d", s.Locales-1)
	}
	if err := s.await(ctx); err != nil {
		return err
	}
	if s.unreachable != nil && !s.IsNear(id) {
		return s.unreachable
	}
	return nil
}

// ReachAll is Reach for every locale.
func (s *Session) ReachAll(ctx context.Context) error {
	if err := s.await(ctx); err != nil {
		return err
	}
	return s.unreachable
}

// Absence says why if a locale that was reached has gone, or this one has closed.
func (s *Session) Absence(id int) error {
	e := s.endpoint
	p := e.peers[id].Load()
	if p == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		var err error
		if p, err = e.reach(id); err != nil {
			return err
		}
	}
	return p.absence()
}
