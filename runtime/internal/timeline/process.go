package timeline

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime/internal/inherit"
)

// flushEvery bounds what a locale that is killed loses.
const flushEvery = 100 * time.Millisecond

// Process writes to the launcher under --trace, and is otherwise nil. It is
// fixed before main, while an inherited descriptor's number cannot yet have
// been reused.
var Process, errProcess = openProcess()

// OpenError says why Process is nil although a trace was asked for.
func OpenError() error { return errProcess }

func openProcess() (*Writer, error) {
	if os.Getenv(contract.EnvTraceFD) == "" {
		return nil, nil
	}
	defer os.Unsetenv(contract.EnvTraceFD) // children do not get the pipe
	fd, err := inherit.Descriptor(contract.EnvTraceFD)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, false); err != nil {
		return nil, err
	}
	locale, _ := strconv.Atoi(os.Getenv(contract.EnvLocaleID)) // runtime.Init reports a bad one
	writer := New(fd, locale)
	go func() {
		for writer.Flush() == nil {
			time.Sleep(flushEvery)
		}
	}()
	return writer, nil
}
