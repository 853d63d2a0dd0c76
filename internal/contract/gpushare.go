package contract

// Variables for a locale that shares its GPU under MPS.
const (
	EnvGPUShare  = "GOLAUNCH_GPU_SHARE"  // "mps" or "split"; unset when sharers take turns
	EnvGPUMemory = "GOLAUNCH_GPU_MEMORY" // its limit in bytes; unset without one

	EnvMPSPipes = "CUDA_MPS_PIPE_DIRECTORY"
)

// Where a client looks for an MPS daemon: the folder if EnvMPSPipes names none,
// and the socket in it.
const (
	DefaultMPSPipes = "/tmp/nvidia-mps"
	MPSSocket       = "control"
)
