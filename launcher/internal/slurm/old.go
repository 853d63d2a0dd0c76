package slurm

import (
	"github.com/golaunch/golaunch/launcher/internal/environ"
)

// Hosts returns the job's nodes.
func Hosts(env environ.List) ([]string, error) {
	a, err := ReadAllocation(env)
	if err != nil {
		return nil, err
	}
	return a.Hosts, nil
}

// StepCommand returns the command that starts agents on the job's first nodes.
func StepCommand(env environ.List, hosts []string, nodes int) (command, warnings []string) {
	step := (&Allocation{Hosts: hosts, env: env}).Step(hosts[:nodes], nil)
	return step.Command, step.Warnings
}

// StepEnv returns srun's environment in a job of so many nodes.
func StepEnv(env environ.List, nodes int) environ.List {
	if !InJob(env) {
		return NewJobEnv(env)
	}
	return (&Allocation{Hosts: make([]string, nodes), env: env, ownEnv: env}).Step(nil, nil).Env
}
