package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
)

// agentStep starts one unbound agent on each node, with all the job's CPUs.
// Without -n, an inherited SLURM_NTASKS would win. An agent's exit must not end
// the others.
func agentStep(nodes int) []string {
	count := strconv.Itoa(nodes)
	return []string{
		"srun", "-N" + count, "-n" + count, "--ntasks-per-node=1", "--whole", "--overlap",
		"--cpu-bind=none", "--mpi=none", "--export=ALL", "--kill-on-bad-exit=0", "--wait=0",
	}
}

// Step is how to start the agents in a job.
type Step struct {
	Command  []string // up to the agent
	Env      environ.List
	Warnings []string
}

// Step returns the step that has one agent on each of these nodes, in their
// order. options are the user's for srun.
func (a *Allocation) Step(hosts, options []string) Step {
	// From Slurm 23.11, the step of an external launcher gets all that the job has,
	// and ignores requests for less. So it does not go with the user's options.
	external := len(options) == 0
	step := Step{Command: agentStep(len(hosts)), Env: NewJobEnv(a.ownEnv)}
	if external {
		step.Env = step.Env.With("SLURM_EXTERNAL_LAUNCHER=1")
	}
	if !slices.Equal(hosts, a.Hosts) {
		step.Command = append(step.Command, "--nodelist="+strings.Join(hosts, ","))
	}
	if !a.inOrder(hosts) {
		// The list gives the number of nodes, and srun refuses to be told it again.
		step.Command = slices.DeleteFunc(step.Command, func(word string) bool { return strings.HasPrefix(word, "-N") })
		step.Command = append(step.Command, "--distribution=arbitrary")
	}
	each, unused := a.gpusPerNode()
	if slices.ContainsFunc(options, asksForGPUs) {
		each, unused = 0, 0
		step.Env = withoutOptions(step.Env, "SLURM_GPUS", "SLURM_GPUS_PER_NODE")
	}
	if each > 0 {
		step.Command = append(step.Command, "--gres=gpu:"+strconv.Itoa(each))
		step.Env = withoutOptions(step.Env, "SLURM_GPUS")
	}
	if unused > 0 && (!external || !knowsExternalLaunchers()) {
		step.Warnings = []string{fmt.Sprintf("%d of the job's GPUs may be unused, as a Slurm step gets the same number on each node; ask for them with --gpus-per-node", unused)}
	}
	step.Command = append(step.Command, options...)
	return step
}

func asksForGPUs(option string) bool {
	return strings.HasPrefix(option, "--gres") && !strings.HasPrefix(option, "--gres-") || strings.HasPrefix(option, "--gpus") || strings.HasPrefix(option, "-G")
}

// inOrder reports whether the hosts are in the allocation's order.
func (a *Allocation) inOrder(hosts []string) bool {
	for _, host := range a.Hosts {
		if len(hosts) > 0 && hosts[0] == host {
			hosts = hosts[1:]
		}
	}
	return len(hosts) == 0
}

// knowsExternalLaunchers reports whether srun is of Slurm 23.11 or later.
func knowsExternalLaunchers() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	srun := exec.CommandContext(ctx, "srun", "--version")
	srun.WaitDelay = time.Second
	output, _ := srun.Output() // without an answer, the warning stands
	var name string
	var year, month int
	_, _ = fmt.Sscanf(string(output), "%s %d.%d", &name, &year, &month)
	return cmp.Or(year-23, month-11) >= 0
}

// gpusPerNode returns how many GPUs to ask for, or 0 if the step inherits them.
// Left alone, it gets one task's share under --gpus-per-task, one GPU a node
// under --gpus, and none under a bare --exclusive.
func (a *Allocation) gpusPerNode() (each, unused int) {
	env, nodes := a.env, len(a.Hosts)
	count := func(key string) int {
		value := env.Get(key) // [TYPE:]COUNT
		n, _ := strconv.Atoi(value[strings.LastIndexByte(value, ':')+1:])
		return n
	}
	perTask, total, onNode := count("SLURM_GPUS_PER_TASK"), count("SLURM_GPUS"), count("SLURM_GPUS_ON_NODE")
	tasks, err := Counts(env.Get("SLURM_TASKS_PER_NODE"))
	switch {
	case env.Get("SLURM_GPUS_PER_NODE") != "":
		return 0, 0
	case perTask > 0 && err == nil:
		each = perTask * slices.Min(tasks)
		for _, n := range tasks {
			unused += perTask*n - each
		}
		return each, unused
	case total > 0 && onNode > 0 && total != onNode*nodes:
		return 0, total - nodes
	}
	return onNode, 0
}

// NewJobEnv returns the environment for salloc and srun. They read variables as
// options, and those about tasks or their I/O would apply to the agents.
func NewJobEnv(env environ.List) environ.List {
	env = withoutOptions(env,
		"SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_EXACT", "SLURM_GPUS_PER_TASK",
		"SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET", "SLURM_NTASKS_PER_GPU",
		"SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_HINT", "SLURM_DISTRIBUTION", "SLURM_DIST_PLANESIZE", "SLURM_HOSTFILE",
		"SLURM_ARBITRARY_NODELIST", "SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE",
		"SLURM_UNBUFFEREDIO", "SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR", "SLURM_EXTERNAL_LAUNCHER", "ONEAPI_DEVICE_SELECTOR")
	// A batch script's device lists describe its own node, and the user's are applied by the plan.
	return env.Where(func(key string) bool {
		return !strings.HasPrefix(key, "SLURM_CPU_BIND") && !strings.HasPrefix(key, "SLURM_MEM_BIND") && !slices.Contains(environ.DeviceLists(), key)
	})
}

// withoutOptions drops variables, and their forms for a heterogeneous job's first component.
func withoutOptions(env environ.List, keys ...string) environ.List {
	return env.Where(func(key string) bool { return !slices.Contains(keys, strings.TrimSuffix(key, firstComponent)) })
}
