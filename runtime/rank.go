package runtime

import (
	"os"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
)

const (
	envHydraLocalID  = "MPI_LOCALRANKID"
	envHydraNumLocal = "MPI_LOCALNRANKS"

	envOpenMPIRank     = "OMPI_COMM_WORLD_RANK"
	envOpenMPISize     = "OMPI_COMM_WORLD_SIZE"
	envOpenMPILocalID  = "OMPI_COMM_WORLD_LOCAL_RANK"
	envOpenMPINumLocal = "OMPI_COMM_WORLD_LOCAL_SIZE"

	envSlurmRank    = "SLURM_PROCID"
	envSlurmSize    = "SLURM_STEP_NUM_TASKS" // a batch script has SLURM_NTASKS, but is no step
	envSlurmLocalID = "SLURM_LOCALID"
	envSlurmNodeID  = "SLURM_NODEID"
	envSlurmNodes   = "SLURM_STEP_NUM_NODES"
	envSlurmCounts  = "SLURM_STEP_TASKS_PER_NODE"
)

// readRank finds the locale's place under another launcher, or none. Slurm comes
// last, since the others start their helpers in a step of its.
func (l *Locale) readRank(env *environment) {
	isSet := func(name string) bool { return os.Getenv(name) != "" }
	inStep := isSet(envSlurmSize) && (!isSet(contract.EnvPMISize) || os.Getenv(contract.EnvPMISize) == os.Getenv(envSlurmSize))
	switch {
	case isSet(envOpenMPISize) && !isSet(contract.EnvPMISize):
		l.ID, l.NumLocales = env.position(envOpenMPIRank, envOpenMPISize)
		l.LocalID, l.NumLocal = env.position(envOpenMPILocalID, envOpenMPINumLocal)
	case inStep && !isSet(envHydraNumLocal):
		l.ID, l.NumLocales = env.position(envSlurmRank, envSlurmSize)
		l.NodeID, l.NumNodes = env.position(envSlurmNodeID, envSlurmNodes)
		l.LocalID, l.NumLocal = env.number(envSlurmLocalID, 0), env.slurmTasks(l.NodeID)
	default:
		l.ID, l.NumLocales = env.position(contract.EnvPMIRank, contract.EnvPMISize)
		l.LocalID, l.NumLocal = env.position(envHydraLocalID, envHydraNumLocal)
	}
	if l.NumLocal == l.NumLocales {
		l.NumNodes = 1
	}
}

// slurmTasks returns a node's entry in a list such as "3(x2),1".
func (e *environment) slurmTasks(node int) int {
	for _, run := range commaList(envSlurmCounts) {
		count, nodes, repeats := strings.Cut(strings.TrimSuffix(run, ")"), "(x")
		if node--; repeats {
			node -= e.parse(envSlurmCounts, nodes) - 1
		}
		if node < 0 {
			return e.parse(envSlurmCounts, count)
		}
	}
	return 1
}
