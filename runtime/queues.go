package runtime

import (
	"os"
	"strconv"

	"github.com/golaunch/golaunch/internal/contract"
)

// envCopyQueues sizes the queues of the copy engines, which cost several times
// as much to set up as a compute queue.
const envCopyQueues = "CUDA_DEVICE_MAX_COPY_CONNECTIONS"

// sizeQueues shortens start-up on a shared GPU, where the wait follows the total
// of all processes' hardware queues.
func sizeQueues(sharers int) error {
	const driverDefault, perGPU = 8, 16
	if os.Getenv(contract.EnvCUDAQueues) != "" || sharers*driverDefault <= perGPU {
		return nil
	}
	queues := max(1, perGPU/sharers)
	if os.Getenv(envCopyQueues) == "" {
		if err := os.Setenv(envCopyQueues, strconv.Itoa(max(1, queues/2))); err != nil {
			return err
		}
	}
	return os.Setenv(contract.EnvCUDAQueues, strconv.Itoa(queues))
}
