package backend

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/golaunch/golaunch/internal/contract"
)

// MPSIsOffered reports whether the NVIDIA driver, as it starts, will find an MPS
// daemon's socket. It serves where the driver itself cannot be asked.
func MPSIsOffered() bool {
	_, err := os.Stat(filepath.Join(cmp.Or(os.Getenv(contract.EnvMPSPipes), contract.DefaultMPSPipes), contract.MPSSocket))
	return err == nil
}

// DefaultQueues is how many hardware queues the NVIDIA driver gives unasked.
func DefaultQueues(underMPS bool) int {
	if underMPS {
		return 2
	}
	return 8
}
