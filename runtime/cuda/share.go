//go:build cgo && linux

package cuda

// #include "driver.h"
import "C"

import (
	"fmt"
	"os"
	"strconv"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// describeShare fills in how much of the GPU this process has.
func (g *gpu) describeShare() error {
	const multiprocessorCount, mpsEnabled, mostQueues = 16, 133, 32
	var value C.int
	if C.gl_cuDeviceGetAttribute(&value, multiprocessorCount, g.id) == success {
		g.info.Multiprocessors = int(value)
	}
	if C.gl_cuDeviceGetAttribute(&value, mpsEnabled, g.id) == success {
		g.info.MPS = value != 0
	} else { // before CUDA 12.3
		g.info.MPS = backend.MPSIsOffered()
	}
	if share := os.Getenv(contract.EnvGPUShare); share != "" && !g.info.MPS {
		return fmt.Errorf("GPU %s would run outside MPS, in spite of --gpu-share %s: the folder in %s must reach this process unchanged", g.info.PCI, share, contract.EnvMPSPipes)
	}
	g.info.MemoryLimit, _ = strconv.ParseUint(os.Getenv(contract.EnvGPUMemory), 10, 64) // unset is no limit
	g.info.Queues = backend.DefaultQueues(g.info.MPS)
	if queuesAsked > 0 {
		g.info.Queues = min(queuesAsked, mostQueues)
	}
	return nil
}
