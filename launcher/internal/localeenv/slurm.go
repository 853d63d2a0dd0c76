package localeenv

import (
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/environ"
)

// FromSlurmStep returns the changes that all of a node's locales get from what
// Slurm told its agent. What it says about tasks is about agents, and is left out.
func (j *Job) FromSlurmStep(agentEnv environ.List) []string {
	return append(environ.DeviceLists(), agentEnv.Where(func(key string) bool {
		return !strings.Contains(key, "TASK") && !strings.Contains(key, "CPU_BIND") && key != "SLURM_GTIDS" && key != "SLURM_EXTERNAL_LAUNCHER"
	})...)
}

// slurm describes each locale as a task.
func (j *Job) slurm(c *changes, who Identity) {
	c.count("SLURM_PROCID", who.ID)
	c.count("SLURM_LOCALID", who.LocalID)
	c.count("SLURM_NTASKS", who.Locales)
	c.count("SLURM_NPROCS", who.Locales)
}
