package launcher

import (
	"cmp"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// enteredBarrier releases the barrier after the last locale, with every value
// that was put before it.
func (s *session) enteredBarrier(locale int) {
	if !s.barrier.Enter(locale) {
		s.checkBarrier()
		return
	}
	if len(s.nodes) == 1 {
		s.values = nil // its agent has them
	}
	s.broadcast(append(s.values, wire.Encode(&wire.Barrier{})...))
	s.values = nil
}

func (s *session) checkBarrier() {
	if locale, found := s.barrier.Absentee(); found {
		s.fail(exit.Errorf(cmp.Or(s.code, exit.Stranded), "locale %d on %s has exited, but others wait for it in a barrier; every locale must make the same collective calls",
			locale, s.site.hosts[s.layout.nodeOf(locale)]))
	}
}
