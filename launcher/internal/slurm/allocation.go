// Package slurm reads a job's allocation from its variables, and words
// golaunch's requests for srun and sbatch.
package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/launcher/internal/hostlist"
)

// InJob reports whether the environment is that of a Slurm job.
func InJob(env environ.List) bool { return env.Get("SLURM_JOB_ID") != "" }

// Hosts returns the job's nodes.
func Hosts(env environ.List) ([]string, error) {
	hosts, err := hostlist.Parse(cmp.Or(env.Get("SLURM_JOB_NODELIST"), env.Get("SLURM_NODELIST")))
	if err != nil {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST: %w; to run outside Slurm, give --launcher local", err)
	}
	return hosts, nil
}

// Counts expands a count for each node: 72(x2),36 is 72, 72 and 36.
func Counts(list string) ([]int, error) {
	var counts []int
	for item := range strings.SplitSeq(list, ",") {
		value, times, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		if !repeated {
			times = "1"
		}
		count, countErr := strconv.Atoi(value)
		repeat, repeatErr := strconv.Atoi(times)
		if countErr != nil || repeatErr != nil || count < 0 || repeat < 1 || repeat > hostlist.MaxHosts-len(counts) {
			return nil, fmt.Errorf("%.40q is not a list of at most %d counts, such as 72(x2),36", list, hostlist.MaxHosts)
		}
		counts = append(counts, slices.Repeat([]int{count}, repeat)...)
	}
	return counts, nil
}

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

// StepCommand returns the command, up to the agent, that starts agents on the
// first nodes of the current job.
func StepCommand(env environ.List, hosts []string, nodes int) (command, warnings []string) {
	command = agentStep(nodes)
	if nodes < len(hosts) {
		command = append(command, "--nodelist="+strings.Join(hosts[:nodes], ","))
	}
	each, unused := gpusPerNode(env, len(hosts))
	if each > 0 {
		command = append(command, "--gres=gpu:"+strconv.Itoa(each))
	}
	if unused > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the job's GPUs may be unused, as a Slurm step gets the same number on each node; ask for them with --gpus-per-node", unused))
	}
	return command, warnings
}

// gpusPerNode returns how many GPUs to ask for, or 0 if the step inherits them.
// Left alone, it gets one task's share under --gpus-per-task, one GPU a node
// under --gpus, and none under a bare --exclusive.
func gpusPerNode(env environ.List, nodes int) (each, unused int) {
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

// StepEnv returns srun's environment in a job of so many nodes. srun reads
// variables as options, and those about tasks or their I/O would apply to the
// agents.
func StepEnv(env environ.List, nodes int) environ.List {
	taskOptions := []string{
		"SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_EXACT", "SLURM_GPUS_PER_TASK",
		"SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET", "SLURM_NTASKS_PER_GPU",
		"SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_HINT", "SLURM_DISTRIBUTION", "SLURM_HOSTFILE",
		"SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SLURM_UNBUFFEREDIO",
		"SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR",
	}
	if each, _ := gpusPerNode(env, nodes); each > 0 {
		taskOptions = append(taskOptions, "SLURM_GPUS")
	}
	// A batch script's device lists describe its own node only.
	managesGPUs := cmp.Or(env.Get("SLURM_JOB_GPUS"), env.Get("SLURM_STEP_GPUS")) != ""
	env = env.Where(func(key string) bool {
		return !slices.Contains(taskOptions, key) && !strings.HasPrefix(key, "SLURM_CPU_BIND") && !strings.HasPrefix(key, "SLURM_MEM_BIND") &&
			(!managesGPUs || !slices.Contains(environ.DeviceLists(), key))
	})
	if InJob(env) {
		env = env.With("SLURM_EXTERNAL_LAUNCHER=1")
	}
	return env
}
