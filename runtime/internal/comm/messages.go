package comm

import (
	"context"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/span"
)

// Space keeps the tags of one user of messages apart from the others'.
type Space uint32

// The spaces of tags.
const (
	UserSpace Space = fabric.Credited + 1 + iota
	DeviceSpace
	DeviceReplySpace
	mainSpace
)

// Send returns once data may be reused. After an error, nothing was sent.
func (s *Session) Send(ctx context.Context, space Space, to, tag int, check uint32, data []byte) error {
	if err := s.Reach(ctx, to); err != nil {
		return err
	}
	sending := span.Start("Send")
	serial, err := s.messages.Send(ctx, "Send", to, fabric.Header{Kind: uint32(space), Tag: tag, Check: check}, data)
	if span.IsTracing() {
		sending.EndSend(s.job.ID, s.messages.JobID(to), serial)
	}
	return err
}

// Recv returns the size of the message. After an error, the message stays.
func (s *Session) Recv(ctx context.Context, space Space, from, tag int, check uint32, into []byte) (int, error) {
	if err := s.Reach(ctx, from); err != nil {
		return 0, err
	}
	receiving := span.Start("Recv")
	n, serial, err := s.messages.Recv(ctx, "Recv", from, fabric.Header{Kind: uint32(space), Tag: tag, Check: check}, into)
	if span.IsTracing() {
		receiving.EndRecv(s.messages.JobID(from), s.job.ID, serial)
	}
	return n, err
}

// RecvAny returns the oldest message from any member, in memory of its own that is
// aligned for any type. After an error, the message stays.
func (s *Session) RecvAny(ctx context.Context, space Space, tag int, check uint32) (from int, data []byte, err error) {
	if err := s.ReachAll(ctx); err != nil {
		return 0, nil, err
	}
	receiving := span.Start("RecvAny")
	receipt, err := s.messages.RecvAny(ctx, "RecvAny", fabric.Header{Kind: uint32(space), Tag: tag, Check: check})
	receiving.EndRecv(s.messages.JobID(receipt.From), s.job.ID, receipt.Serial)
	return receipt.From, receipt.Data, err
}
