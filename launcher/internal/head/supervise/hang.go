package supervise

import (
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// pauses is what keeps time in which the job stood still from counting toward a hang.
type pauses struct {
	suspended bool          // by TSTP, until CONT
	thawed    time.Duration // when the job last ran again; silence counts from then at most
}

func (s *Supervisor) thaw() { s.pauses.thawed = s.now }

// awakeInterval is how often a launcher with a hang timeout wakes itself. A process
// that is frozen from outside gets no notice, and can only see that it woke late.
func (s *Supervisor) awakeInterval() time.Duration {
	return min(max(s.config.HangTimeout/8, time.Millisecond), time.Second)
}

func (s *Supervisor) keepAwake() {
	if s.config.HangTimeout > 0 {
		s.setAlarm(awakeAlarm, wire.NoRun, s.awakeInterval())
	}
}

func (s *Supervisor) passTime(now time.Duration) {
	const ordinaryDelay = 100 * time.Millisecond
	gap := now - s.now
	if s.now = now; gap > s.awakeInterval()+max(s.awakeInterval(), ordinaryDelay) {
		s.thaw()
	}
}

func (s *Supervisor) silenceMeasured(e SilenceMeasured) {
	r, timeout, silence := s.runs.live[e.Run], s.config.HangTimeout, min(e.For, s.now-s.pauses.thawed)
	switch {
	case r == nil || r.phase != running:
	case s.pauses.suspended || s.pool.paused > 0:
		s.setAlarm(hangAlarm, r.number, timeout)
	case silence < timeout:
		s.setAlarm(hangAlarm, r.number, timeout-silence)
	default:
		r.blame(exit.Errorf(exit.TimeLimit, "%sno locale has written anything for %v, the hang timeout", r.prefix(), timeout), wire.NoLocale)
		r.phase = inspecting
		s.report()
		s.do(Inspect{r.number})
	}
}
