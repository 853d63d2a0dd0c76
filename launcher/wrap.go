package launcher

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/outer"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// Wrap makes this process one rank of another launcher's job: it takes the
// partition of its local rank and replaces itself with the program. It returns
// only if that fails.
func (j *Job) Wrap() int {
	log := j.newLog()
	return log.conclude(j.wrap(log))
}

func (j *Job) wrap(log *logger) error {
	if err := j.checkRunnable(); err != nil {
		return err
	}
	rank, err := outer.Find(j.environment())
	if err != nil {
		return err
	}
	l, err := j.layRank(rank, log)
	if err != nil {
		return err
	}
	if rank.LocalID == 0 {
		log.warnAll(l.warnings)
	}
	// A torchrun script picks its GPU by LOCAL_RANK.
	l.env.Torch = j.Torch || rank.Launcher == "torchrun" && len(l.plan.Nodes[0].Partitions) > 1
	node := &l.plan.Nodes[0]
	env := l.env.Inherited.With(l.env.Placement(rank.Identity, node)...)
	if j.Dir != "" {
		dir, _ := filepath.Abs(j.Dir)
		if err := os.Chdir(j.Dir); err != nil {
			return fmt.Errorf("--chdir: cannot enter directory %q: %w", j.Dir, errors.Unwrap(err))
		}
		env = env.With("PWD=" + dir)
	}
	program, failure := proc.FindProgram(j.Args[0], env)
	if failure != nil {
		return failure
	}

	runtime.LockOSThread()
	part := node.Partitions[min(rank.LocalID, len(node.Partitions)-1)]
	var memory []int
	if j.BindMemory {
		memory = part.NUMA
	}
	if err := proc.Bind(part.CPUs, memory); err != nil {
		return exit.Errorf(exit.Broken, "%v", err)
	}
	if j.Verbose {
		cpus, _ := proc.CPUs(0)
		log.Named("bind").Info(fmt.Sprintf("locale %d", rank.ID), "pid", os.Getpid(), "cpus", cpus.String(), "memory", proc.MemoryPolicy())
	}
	return proc.StartError(program, syscall.Exec(program, j.Args, env))
}

// layRank plans this node for the outer launcher's ranks. A rank that is bound
// already cannot see the node, and keeps what it has.
func (j *Job) layRank(rank *outer.Rank, log *logger) (*layout, error) {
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
	s, err := here.findSite(log, false)
	if err != nil {
		return nil, err
	}
	found, err := s.surveyHere(log)
	if err != nil {
		return nil, err
	}
	return here.lay(s, found)
}
