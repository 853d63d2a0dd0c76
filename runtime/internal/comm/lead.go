package comm

import (
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
)

var mainHeader = fabric.Header{Kind: uint32(mainSpace)}

// Lead runs the program on locale 0, while the others serve calls until it has
// returned.
func (s *Session) Lead(ctx context.Context, program func() error) error {
	err := s.ReachAll(ctx)
	if err != nil {
		return err
	}
	s.job.underMain.Store(true)
	parent, children := s.team.Tree()
	if s.ID == 0 {
		err = program()
	} else if _, _, err := s.messages.Recv(ctx, match.Serving, parent, mainHeader, nil); err != nil {
		return fmt.Errorf("locale %d stops serving calls: %w", s.ID, err)
	}
	for _, child := range children {
		_ = s.Send(ctx, mainSpace, child, 0, 0, nil) // one that has gone needs no telling
	}
	return err
}

// Serve only serves calls, until ctx ends or the session closes.
func (s *Session) Serve(ctx context.Context) {
	if s.await(ctx) == nil {
		_, _, _ = s.messages.Recv(ctx, match.Serving, s.ID, mainHeader, nil) // nothing is ever sent
	}
}
