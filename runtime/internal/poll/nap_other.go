//go:build !linux

package poll

import "time"

func nap(d time.Duration) { time.Sleep(d) }
