package comm

import (
	"context"
	"fmt"
	"time"
)

// Lead runs the program on locale 0, while the others serve calls until it has
// returned.
func (s *Session) Lead(ctx context.Context, program func() error) error {
	err := s.ReachAll(ctx)
	if err != nil {
		return err
	}
	if e := s.endpoint; s.ID == 0 {
		e.mu.Lock()
		e.leadsMain = true
		e.mu.Unlock()
		err = program()
	} else if _, err := s.Recv(ctx, mainSpace, s.tree.parent, 0, 0, nil); err != nil {
		return fmt.Errorf("locale %d stops serving calls: %w", s.ID, err)
	}
	for _, child := range s.tree.children {
		_ = s.Send(ctx, mainSpace, child, 0, 0, nil) // one that has gone needs no telling
	}
	return err
}

// alonePatience is how long the leader waits in a collective with no call out.
const alonePatience = 3 * time.Second

const errAlone = outOfStep("locale 0 called a collective in Main's function, while the other locales only serve calls; " +
	"call it in a function that OnAll runs")

// failIfAlone ends a collective that no other locale can come to. The caller
// holds the lock, also when it calls stop.
func (e *endpoint) failIfAlone(number int) (stop func()) {
	var timer *time.Timer
	calls, wasCalling, stopped := e.calls, e.calling > 0, false
	timer = time.AfterFunc(alonePatience, func() {
		e.mu.Lock()
		defer e.unlock()
		switch {
		case stopped:
		case calls == e.calls && !wasCalling:
			e.abandon(number, errAlone)
		default:
			calls, wasCalling = e.calls, e.calling > 0
			timer.Reset(alonePatience)
		}
	})
	return func() {
		stopped = true
		timer.Stop()
	}
}
