package deadlock

import (
	"strings"
	"testing"
)

func TestWhichGoroutinesCanGoOn(t *testing.T) {
	sleep := commFolder + "/match.(*Endpoint).sleep main.main"
	for _, c := range []struct {
		state, frames string
		want          bool
	}{
		{"select, 2 minutes", sleep, false},
		{"runnable", sleep, true},
		{"runnable", commFolder + "/match.(*Endpoint).watch", false},
		{"sync.WaitGroup.Wait", "sync.runtime_SemacquireWaitGroup sync.(*WaitGroup).Wait main.main", false},
		{"sync.Mutex.Lock", "internal/sync.(*Mutex).lockSlow main.main", false},
		{"sync.Mutex.Lock", "internal/sync.(*Mutex).lockSlow " + sleep, true},
		{"chan receive", ownRuntime + "/scheduler.(*manager).run", false},
		{"chan receive, locked to thread", "main.main", true},
		{"select", "main.main", true},
		{"select", ownRuntime + "/internal/poll.Until main.main", true},
		{"sleep", "time.Sleep main.main", true},
		{"IO wait", "internal/poll.(*FD).Read os.(*File).Read main.main", true},
		{"syscall", "os/signal.signal_recv os/signal.loop", false},
		{"GC worker (idle)", "runtime.gopark runtime.gcBgMarkWorker", false},
	} {
		frames := strings.ReplaceAll(c.frames+" ", " ", "(0x1)\n\t/src/file.go:1\n")
		if got := canGoOn("goroutine 7 [" + c.state + "]:\n" + frames + "created by main.init in goroutine 1\n\t/src/file.go:2"); got != c.want {
			t.Errorf("%s in %s: %v", c.state, c.frames, got)
		}
	}
}
