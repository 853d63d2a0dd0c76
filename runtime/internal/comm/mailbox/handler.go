package mailbox

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// handlers counts those that run in the process.
var handlers atomic.Int32

var errGoexit = errors.New("it ended its goroutine without returning")

// runHandler makes a failure of the handler the box's.
func (b *inbox) runHandler(next batch) {
	err := errGoexit
	handlers.Add(1)
	defer func() {
		handlers.Add(-1)
		if problem := recover(); problem != nil {
			err = backend.Panicked(problem)
		}
		if err != nil {
			b.fail(fmt.Errorf("the mailbox's handler failed on items from locale %d: %w", next.from, err))
		}
	}()
	callHandler(b.handle, next)
	err = nil
}

//go:noinline
func callHandler(handle func(int, []byte), next batch) { handle(next.from, next.data) }

// IsInHandler reports whether a mailbox's handler has called its caller. A handler
// has no context that could say so, but the goroutine's stack does.
func IsInHandler() bool { return handlers.Load() > 0 && stackHasHandler() }

func stackHasHandler() bool {
	entry := reflect.ValueOf(callHandler).Pointer()
	var callers [64]uintptr
	for skip := 0; ; skip += len(callers) {
		count := runtime.Callers(skip, callers[:])
		for _, caller := range callers[:count] {
			if runtime.FuncForPC(caller).Entry() == entry {
				return true
			}
		}
		if count < len(callers) {
			return false
		}
	}
}
