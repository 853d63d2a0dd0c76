package deadlock

import (
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// Await returns the next event of a job whose locales all run in this process,
// unless the job gets stuck first. It looks at an interval, and traffic gives it
// the sum of the locales' counts.
func Await[Event any](events <-chan Event, interval time.Duration, traffic func() (total fabric.Traffic, isMoving bool)) (event Event, isStuck bool) {
	looks := time.NewTicker(interval)
	defer looks.Stop()
	var before *fabric.Traffic
	for {
		select {
		case event = <-events:
			return event, false
		case <-looks.C:
		}
		now, isMoving := traffic()
		if before != nil && now == *before && !isMoving && IsProcessStuck() {
			return event, true
		}
		before = &now
	}
}
