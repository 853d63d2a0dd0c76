package runtime

import (
	"os"
	"strconv"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// envCopyQueues sizes the queues of the copy engines, which cost several times
// as much to set up as a compute queue.
const envCopyQueues = "CUDA_DEVICE_MAX_COPY_CONNECTIONS"

// sizeQueues shortens start-up on a shared GPU, where the wait follows the total
// of all processes' hardware queues.
func sizeQueues(sharers int) error {
	const perGPU = 16
	queues := max(1, perGPU/max(1, sharers))
	if os.Getenv(contract.EnvCUDAQueues) != "" || queues >= backend.DefaultQueues(backend.MPSIsOffered()) {
		return nil
	}
	if os.Getenv(envCopyQueues) == "" {
		if err := os.Setenv(envCopyQueues, strconv.Itoa(max(1, queues/2))); err != nil {
			return err
		}
	}
	return os.Setenv(contract.EnvCUDAQueues, strconv.Itoa(queues))
}
