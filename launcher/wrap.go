package launcher

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/joblog"
	"github.com/golaunch/golaunch/launcher/internal/outer"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/spec"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// Wrap makes this process one rank of another launcher's job: it takes the
// partition of its local rank and replaces itself with the program. It returns
// only if that fails.
func (j *Job) Wrap() int {
	log := j.newLog()
	return log.Conclude(j.wrap(log))
}

func (j *Job) wrap(log *joblog.Log) error {
	if err := j.checkRunnable(); err != nil {
		return err
	}
	rank, err := outer.Find(j.environment())
	if err != nil {
		return err
	}
	planned, err := j.planRank(rank, log)
	if err != nil {
		return err
	}
	if rank.LocalID == 0 {
		log.WarnAll(planned.Warnings)
	}
	env := j.environment().With(planned.RankEnvironment(rank.Identity)...)
	if j.Dir != "" {
		if err := os.Chdir(j.Dir); err != nil {
			return fmt.Errorf("--chdir: cannot enter directory %q: %w", j.Dir, errors.Unwrap(err))
		}
	}
	command, failure := proc.FindCommand(j.Args, env.Get("PATH"), false)
	if failure != nil {
		return failure
	}

	runtime.LockOSThread()
	parts := planned.Plan.Nodes[0].Partitions
	part := &parts[min(rank.LocalID, len(parts)-1)]
	if err := proc.Bind(part.CPUs, planned.Memory(part)); err != nil {
		return exit.Errorf(exit.Broken, "%v", err)
	}
	if j.Verbose {
		cpus, _ := proc.CPUs(0)
		log.Named("bind").Info(fmt.Sprintf("locale %d", rank.ID), "pid", os.Getpid(), "cpus", cpus.String(), "memory", proc.MemoryPolicy())
	}
	log.Flush()
	return proc.StartError(command.Path, syscall.Exec(command.Path, command.Args, env))
}

// planRank plans this node for the outer launcher's ranks. A rank that is bound
// already cannot see the node, and keeps what it has.
func (j *Job) planRank(rank *outer.Rank, log *joblog.Log) (*spec.Spec, error) {
	allowed, err := topology.AllowedCPUs()
	if err != nil {
		return nil, err
	}
	// The outer launcher's fullest node sets the size of a partition.
	here, count := *j, rank.PerNode
	here.Method = Local
	if rank.Narrowed(allowed) {
		log.Warn(fmt.Sprintf("%s has already narrowed rank %d to CPUs %s, so it keeps those and all its GPUs; run %s with %s for golaunch's placement",
			rank.Launcher, rank.ID, allowed, rank.Launcher, rank.Unbind))
		count, here.Request.PerNode = 1, new(1)
	}
	if here.Request.Shape, err = partition.ParseShape(strconv.Itoa(count)); err != nil {
		return nil, err
	}
	// A torchrun script picks its GPU by LOCAL_RANK.
	here.Torch = j.Torch || rank.Launcher == "torchrun" && count > 1
	settings, nodes, err := here.resolve(forWrap, log)
	if err != nil {
		return nil, err
	}
	defer nodes.Close()
	if err := nodes.TakeSurvey(nil); err != nil {
		return nil, err
	}
	return spec.Resolve(settings, nodes)
}
