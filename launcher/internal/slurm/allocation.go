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

// agentOptions start one unbound agent on each node. Without -n, an inherited
// SLURM_NTASKS would win. An agent's exit must not end the others.
func agentOptions(nodes int) []string {
	count := strconv.Itoa(nodes)
	return []string{"-N" + count, "-n" + count, "--ntasks-per-node=1", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--kill-on-bad-exit=0", "--wait=0"}
}

// StepOptions returns srun's options for agents on the job's first nodes, with
// all that the job has there.
func StepOptions(env environ.List, hosts []string, nodes int) []string {
	options := append(agentOptions(nodes), "--whole", "--overlap")
	if nodes < len(hosts) {
		options = append(options, "--nodelist="+strings.Join(hosts[:nodes], ","))
	}
	return append(options, gpuOptions(env, nodes)...)
}

// gpuOptions asks for the job's GPUs where a step would not inherit them: it
// gets one task's share under --gpus-per-task, and none under a bare --exclusive.
func gpuOptions(env environ.List, nodes int) []string {
	perTask := env.Get("SLURM_GPUS_PER_TASK")
	each, eachErr := strconv.Atoi(perTask[strings.LastIndexByte(perTask, ':')+1:])
	tasks, tasksErr := Counts(env.Get("SLURM_TASKS_PER_NODE"))
	if eachErr == nil && tasksErr == nil && len(tasks) >= nodes {
		if tasks = tasks[:nodes]; slices.Min(tasks) == slices.Max(tasks) {
			return []string{"--gres=gpu:" + strconv.Itoa(each*tasks[0])}
		}
		total := 0
		for _, count := range tasks {
			total += each * count
		}
		return []string{"--gpus=" + strconv.Itoa(total)}
	}
	inherited := cmp.Or(env.Get("SLURM_GPUS"), env.Get("SLURM_GPUS_PER_NODE"), env.Get("SLURM_GPUS_PER_SOCKET"))
	if onNode := env.Get("SLURM_GPUS_ON_NODE"); inherited == "" && onNode != "" && onNode != "0" {
		return []string{"--gres=gpu:" + onNode}
	}
	return nil
}

// StepEnv returns srun's environment. srun reads variables as options, and
// those about tasks or their I/O would apply to the agents.
func StepEnv(env environ.List) environ.List {
	taskOptions := []string{
		"SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_EXACT", "SLURM_GPUS_PER_TASK",
		"SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET", "SLURM_NTASKS_PER_GPU",
		"SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_HINT", "SLURM_DISTRIBUTION", "SLURM_HOSTFILE",
		"SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SLURM_UNBUFFEREDIO",
		"SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR",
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
