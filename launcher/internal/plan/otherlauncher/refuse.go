package otherlauncher

import (
	"fmt"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/environ"
)

// RefuseRepeatedLaunch returns an error if this golaunch is one of several ranks
// of another launcher, each of which would start the whole job.
func RefuseRepeatedLaunch(env environ.List) error {
	rank, _ := Find(env) // variables that make no sense prove nothing
	switch {
	case rank == nil || rank.Locales < 2:
	case env.Get(contract.EnvLocaleID) != "": // a locale gets such variables from golaunch itself
	case rank.Launcher == srun && env.Get("SLURM_PTY_PORT") != "": // a shell that only the first task runs
	case rank.Launcher == torchrun && env.Get("TORCHELASTIC_RUN_ID") == "": // scripts set the others by hand
	case rank.inBatchScript(): // the job was submitted by a rank, and has its variables
	default:
		return fmt.Errorf("%s started %d copies of golaunch, and each would start the whole job; drop %[1]s, or add --wrap to place its ranks",
			rank.Launcher, rank.Locales)
	}
	return nil
}
