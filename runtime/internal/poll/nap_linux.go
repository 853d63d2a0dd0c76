package poll

import (
	"time"

	"golang.org/x/sys/unix"
)

func nap(d time.Duration) {
	span := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&span, nil) // a signal only makes the nap shorter
}
