package comm

import (
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
)

// CheckRoom refuses memory that would only get the process killed.
func CheckRoom(bytes int) error {
	if available, known := shm.Available(); known && bytes > available {
		return fmt.Errorf("its node needs %d bytes of memory for this, and has %d free; use more nodes or less data", bytes, available)
	}
	return nil
}
