package site

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/plan/claims"
	"github.com/golaunch/golaunch/launcher/internal/plan/hostlist"
	"github.com/golaunch/golaunch/launcher/internal/plan/slurm"
	"github.com/golaunch/golaunch/partition"
)

func (s *Site) findSlurmNodes() error {
	o := &s.options
	s.DeviceLists = slurm.UserDeviceLists(o.Env)
	if !slurm.InJob(o.Env) {
		if err := s.spreadOver(o.namedSlurmNodes()); err != nil {
			return err
		}
		s.SrunCommand, s.SrunEnv = slurm.NewJobCommand(len(s.Hosts), slices.Concat(o.Allocation, o.SlurmOptions)), slurm.NewJobEnv(os.Environ())
		return nil
	}
	if len(o.Allocation) > 0 {
		s.Warnings = append(s.Warnings, "this Slurm job has its nodes already; ignoring "+strings.Join(o.Allocation, " "))
	}
	job, err := slurm.ReadAllocation(o.Env)
	if err != nil {
		return err
	}
	if o.followsTasksOf(job) {
		err = s.followTasks(job)
	} else {
		err = s.spreadOverJob(job)
	}
	if err != nil {
		return err
	}
	step := job.Step(s.Hosts, o.SlurmOptions)
	s.SrunCommand, s.SrunEnv, s.Warnings = step.Command, step.Env, slices.Concat(s.Warnings, job.Warnings, step.Warnings)
	return nil
}

// followsTasksOf reports whether Slurm's tasks give the shape. A farm follows them
// only where the user asked Slurm for a number of them.
func (o *Options) followsTasksOf(job *slurm.Allocation) bool {
	if o.ForTasks && o.Request.Shape.IsZero() {
		return job.HasTaskCount() && o.Request.PerNode == nil
	}
	return o.Request.Shape.IsZero() || o.Request.Shape.IsSlots()
}

// namedSlurmNodes returns the nodes of a new job's --nodelist, if the shape takes
// every node. They have no names, since Slurm chooses their order.
func (o *Options) namedSlurmNodes() []partition.Host {
	if shape := o.Request.Shape; !shape.IsBareSuffix() && (!o.ForTasks || !shape.IsZero()) {
		return nil
	}
	var names []string
	for _, option := range o.Allocation {
		if list, found := strings.CutPrefix(option, "--nodelist="); found {
			names, _ = hostlist.Expand(list) // Slurm reports a bad list, and reads one in a file
		}
	}
	slices.Sort(names)
	return make([]partition.Host, len(slices.Compact(names)))
}

// followTasks puts a locale wherever srun would put a task.
func (s *Site) followTasks(job *slurm.Allocation) error {
	request := &s.options.Request
	hostOf, err := job.Tasks()
	if err != nil {
		return err
	}
	if request.Shape.IsZero() && request.PerNode != nil && *request.PerNode > 0 {
		if request.Shape, err = partition.ParseShape(strconv.Itoa(len(hostOf))); err != nil {
			return err
		}
		return s.spreadOverJob(job)
	}

	// Nodes are numbered in the order of their first task, and idle ones come last.
	var hosts []partition.Host
	nodeOfHost := map[int]int{}
	node := func(host int) int {
		if _, seen := nodeOfHost[host]; !seen {
			nodeOfHost[host], hosts = len(hosts), append(hosts, partition.Host{Name: job.Hosts[host]})
		}
		return nodeOfHost[host]
	}
	nodeOf := make([]int, len(hostOf))
	for task, host := range hostOf {
		nodeOf[task] = node(host)
	}
	for host := range job.Hosts {
		node(host)
	}
	if s.layout, err = request.LayoutAs(hosts, nodeOf); err != nil {
		return err
	}
	s.nameNodes(hosts)
	// As in `SLURM_NTASKS=1 golaunch ./app &`.
	if len(hostOf) == s.layout.Nodes() && len(hostOf) < len(hosts) && slices.IsSorted(hostOf) {
		s.moveToFreeNodes(job)
	}
	return nil
}

// spreadOverJob serves any shape but that of the job's tasks.
func (s *Site) spreadOverJob(job *slurm.Allocation) error {
	hosts := make([]partition.Host, len(job.Hosts))
	for i, name := range job.Hosts {
		hosts[i].Name = name
	}
	for i, slots := range s.slotsIn(job) {
		hosts[i].Slots = slots
	}
	if err := s.spreadOver(hosts); err != nil {
		return err
	}
	if len(s.Hosts) < len(hosts) {
		s.moveToFreeNodes(job)
	}
	return nil
}

// slotsIn returns the slots that keep a bare count within an uneven job, or nil
// if it needs none: Slurm's own counts for as many locales as tasks, else the CPUs.
func (s *Site) slotsIn(job *slurm.Allocation) []int {
	count := s.options.Request.Shape.Count()
	if hostOf, _ := job.Tasks(); len(hostOf) == count {
		tasks := make([]int, len(job.Hosts))
		for _, host := range hostOf {
			tasks[host]++
		}
		if !slices.Contains(tasks, 0) && s.options.Request.PerNode == nil {
			return tasks
		}
	}
	cpus := job.CPUs()
	perNode, left, total, overfull := (count+len(job.Hosts)-1)/len(job.Hosts), count, 0, false
	for _, has := range cpus {
		overfull = overfull || min(perNode, left) > has
		left, total = left-perNode, total+has
	}
	if !overfull || count > total || s.options.Request.PerNode != nil {
		return nil
	}
	return cpus
}

// moveToFreeNodes replaces the job's first nodes by those that its other launches use least.
func (s *Site) moveToFreeNodes(job *slurm.Allocation) {
	o := &s.options
	if s.ignoresClaims() {
		return
	}
	order := claims.NodeOrder{
		SlurmJob: job.ID, Candidates: job.Hosts, Count: len(s.Hosts), WholeNodes: !o.Request.Partial(),
		Here: o.Env.Get("SLURMD_NODENAME"), Dir: o.Env.Get(claims.EnvDir), DryRun: o.DryRun,
	}
	if cpus := job.CPUs(); cpus != nil {
		needed := s.layout.Node(0).Partitions * max(o.Request.CoresPerLocale, 1)
		var largeEnough []string
		for i, host := range job.Hosts {
			if cpus[i] >= needed {
				largeEnough = append(largeEnough, host)
			}
		}
		if len(largeEnough) >= order.Count {
			order.Candidates = largeEnough
		}
	}
	chosen, warning, claim := order.Take()
	for node, candidate := range chosen {
		s.Hosts[node] = order.Candidates[candidate]
	}
	if s.claims = append(s.claims, claim); warning != "" {
		s.Warnings = append(s.Warnings, warning)
	}
}
