package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/hostlist"
	"github.com/golaunch/golaunch/launcher/internal/localeenv"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// survey is what is known of the nodes before planning.
type survey struct {
	nodes    []*topology.Node
	warnings []string
	// Node 0's own name and a free port there, for torch.distributed.
	masterHost string
	masterPort int
}

// probeHere reads this machine. A local launch does so while its agent starts.
func probeHere(env environ.List, describe bool, log *logger) (*survey, error) {
	defer time.AfterFunc(slowStart, func() { log.Warn("waiting for the probe of this node; a GPU driver may be slow to answer") }).Stop()
	node, warnings, err := topology.Probe(context.Background(), topology.ProbeOptions{Getenv: env.Lookup, Describe: describe})
	if err != nil {
		return nil, exit.Errorf(exit.Broken, "cannot probe this node: %v", err)
	}
	return &survey{nodes: []*topology.Node{node}, warnings: warnings}, nil
}

// surveyHere finds what a launch on this machine needs. With a stated topology,
// that is only which CPUs are allowed.
func (s *site) surveyHere(log *logger) (*survey, error) {
	if s.stated == nil {
		return probeHere(s.env, false, log)
	}
	allowed, err := topology.AllowedCPUs()
	return &survey{nodes: []*topology.Node{{Cores: []topology.Core{{CPUs: allowed}}}}}, err
}

// surveyOf decodes the agents' answers. Equal nodes share one value, and so
// one plan.
func (s *site) surveyOf(answers []*wire.Ready) (*survey, error) {
	found := &survey{nodes: make([]*topology.Node, len(answers))}
	decoded := map[string]*topology.Node{}
	var warnings []string
	warners := map[string][]string{}
	for i, answer := range answers {
		node := decoded[answer.Topology]
		if node == nil {
			node = new(topology.Node)
			if err := json.Unmarshal([]byte(answer.Topology), node); err != nil {
				return nil, exit.Errorf(exit.Broken, "host %s sent an unreadable topology: %v", s.hosts[i], err)
			}
			node = node.Visible(s.portableDeviceList)
			decoded[answer.Topology] = node
		}
		found.nodes[i] = node
		for _, warning := range answer.Warnings {
			if warners[warning] == nil {
				warnings = append(warnings, warning)
			}
			warners[warning] = append(warners[warning], s.hosts[i])
		}
	}
	for _, warning := range warnings {
		found.warnings = append(found.warnings, hostlist.Summary(warners[warning])+": "+warning)
	}
	return found, nil
}

// portableDeviceList returns the launcher's visible-device list if it makes
// sense on another host. UUIDs do not, and under Slurm each node has its own.
func (s *site) portableDeviceList(key string) (string, bool) {
	list, found := s.env.Lookup(key)
	return list, found && s.method == SSH && !strings.Contains(list, "GPU-") && !strings.Contains(list, "MIG-")
}

// layout is a planned job.
type layout struct {
	plan     *partition.Plan
	env      localeenv.Job
	warnings []string
}

// lay plans the job on the surveyed nodes, or on the stated one. Then every
// planned CPU must exist on any node that was surveyed.
func (j *Job) lay(s *site, found *survey) (*layout, error) {
	nodes := found.nodes
	if s.stated != nil {
		nodes = slices.Repeat([]*topology.Node{s.stated}, len(s.hosts))
	}
	plan, err := partition.Make(s.request, s.atHand, nodes)
	if failed, ok := errors.AsType[*partition.NodeError](err); ok {
		if err = failed.Err; s.method != Local && s.named {
			err = fmt.Errorf("host %s: %w", s.hosts[failed.Node], err)
		}
	}
	if err != nil {
		return nil, err
	}
	if s.stated != nil {
		for i, node := range found.nodes {
			if err := checkAllowed(plan.Nodes[i], node.CPUs(), s.hosts[i]); err != nil {
				return nil, err
			}
		}
	}
	l := &layout{plan: plan, env: localeenv.Job{
		Plan: plan, Inherited: s.env, Slurm: s.method == Slurm, GPUQueues: j.GPUQueues,
		Torch: j.Torch, MasterHost: found.masterHost, MasterPort: found.masterPort,
	}}
	l.warnings = slices.Concat(s.warnings, found.warnings, plan.Warnings, l.env.Warnings())
	return l, nil
}

func checkAllowed(node partition.NodePlan, allowed topology.CPUSet, host string) error {
	for _, part := range node.Partitions {
		if !part.CPUs.SubsetOf(allowed) {
			return fmt.Errorf("--topology plans CPUs %s, but %s allows only %s; add --dry-run, or drop --topology", part.CPUs, host, allowed)
		}
	}
	return nil
}

// nodeOf returns the node of a locale.
func (l *layout) nodeOf(locale int) int {
	return sort.Search(len(l.plan.Nodes), func(i int) bool { return l.plan.Nodes[i].FirstID > locale }) - 1
}
