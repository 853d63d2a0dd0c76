package cleanup

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// New returns an empty list. It lives in memory, so it needs no removing itself.
func New() (*List, error) {
	fd, err := unix.MemfdCreate("golaunch-cleanup", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make the list of files to clear up: %w", err)
	}
	return FromDescriptor(uintptr(fd)), nil
}
