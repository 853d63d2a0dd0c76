package proc

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheMainThreadIsNeverTaken(t *testing.T) {
	threads := make(chan int)
	for range 2000 {
		GoOnOwnThread(func() { threads <- unix.Gettid() })
		if <-threads == unix.Getpid() {
			t.Fatal("work ran on the main thread")
		}
	}
}
