package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/environ"
	"github.com/golaunch/golaunch/launcher/internal/hostlist"
	"github.com/golaunch/golaunch/launcher/internal/slurm"
	"github.com/golaunch/golaunch/launcher/internal/transport"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// site is where a job runs: its nodes, and how to reach them.
type site struct {
	method    Method // never Auto
	env       environ.List
	request   partition.Request
	atHand    int      // 0 when there are as many as the request needs
	hosts     []string // the nodes that are used
	named     bool     // hosts holds real names, not placeholders
	transport transport.Transport
	stated    *topology.Node // from Job.Topology, or nil
	warnings  []string
}

// findSite works out the nodes without contacting any. A job that is only
// imagined may have more than there are.
func (j *Job) findSite(log *logger, imagined bool) (*site, error) {
	s := &site{env: j.environment()}
	s.method = j.method(s.env)
	all, err := j.hostsAtHand(s)
	if err != nil {
		return nil, err
	}
	if s.request, err = j.request(s); err != nil {
		return nil, err
	}
	if j.Topology != "" {
		var warnings []string
		if s.stated, warnings, err = topology.Load(j.Topology); err != nil {
			return nil, err
		}
		s.stated, s.warnings = s.stated.Visible(s.env.Lookup), append(s.warnings, warnings...)
		if imagined && s.method == Local {
			all = nil
		}
	}
	s.atHand, s.named = len(all), all != nil
	nodes, err := s.request.Nodes(s.atHand)
	if err != nil {
		return nil, err
	}
	if s.named {
		s.hosts = all[:nodes]
	} else {
		s.hosts = make([]string, nodes)
		for i := range s.hosts {
			s.hosts[i] = "node" + strconv.Itoa(i)
		}
	}
	s.transport, err = j.newTransport(s, all, log)
	return s, err
}

func (j *Job) method(env environ.List) Method {
	switch {
	case j.Method != "" && j.Method != Auto:
		return j.Method
	case j.Hosts != "" || j.Hostfile != "":
		return SSH
	case slurm.InJob(env):
		return Slurm
	case env.Get("PBS_NODEFILE") != "":
		return SSH
	}
	return Local
}

// hostsAtHand returns nil when Slurm has yet to choose them.
func (j *Job) hostsAtHand(s *site) ([]string, error) {
	switch {
	case s.method != SSH && (j.Hosts != "" || j.Hostfile != ""):
		return nil, fmt.Errorf("--hosts and --hostfile are for ssh, not --launcher %s; Slurm takes --nodelist", s.method)
	case s.method != Slurm && len(j.Allocation)+len(j.SlurmOptions) > 0:
		return nil, fmt.Errorf("%q is an option for Slurm; add --launcher slurm", slices.Concat(j.Allocation, j.SlurmOptions)[0])
	case s.method == Local:
		host, err := os.Hostname()
		return []string{host}, err
	case s.method == SSH:
		return j.sshHosts(s.env)
	case s.method != Slurm:
		return nil, fmt.Errorf("unknown launcher %q; use auto, local, ssh or slurm", s.method)
	case !slurm.InJob(s.env):
		return nil, nil
	case len(j.Allocation) > 0:
		s.warnings = append(s.warnings, "this Slurm job has its nodes already; ignoring "+strings.Join(j.Allocation, " "))
	}
	return slurm.Hosts(s.env)
}

func (j *Job) sshHosts(env environ.List) ([]string, error) {
	file := cmp.Or(j.Hostfile, env.Get("PBS_NODEFILE"))
	switch {
	case j.Hosts != "" && j.Hostfile != "":
		return nil, errors.New("--hosts and --hostfile are both given; choose one")
	case j.Hosts != "":
		hosts, err := hostlist.Parse(j.Hosts)
		if err != nil {
			return nil, fmt.Errorf("--hosts: %w", err)
		}
		return hosts, nil
	case file == "":
		return nil, errors.New("--launcher ssh has no hosts; give --hosts or --hostfile")
	}
	return hostlist.ReadFile(file)
}

// request fills in what the variables say and the flags do not.
func (j *Job) request(s *site) (partition.Request, error) {
	request := j.Request
	if text := strings.TrimSpace(s.env.Get("CHPL_RT_LOCALES_PER_NODE")); request.PerNode == nil && text != "" {
		perNode, err := strconv.Atoi(text)
		if err != nil || perNode < 0 {
			return request, fmt.Errorf("CHPL_RT_LOCALES_PER_NODE is %q, not a count; correct or unset it", text)
		}
		request.PerNode = &perNode
	}
	if tasks := s.env.Get("SLURM_NTASKS"); request.Shape.IsZero() && s.method == Slurm && tasks != "" {
		var err error
		if request.Shape, err = partition.ParseShape(tasks); err != nil {
			return request, fmt.Errorf("SLURM_NTASKS: %w", err)
		}
	}
	return request, nil
}

func (j *Job) newTransport(s *site, all []string, log *logger) (transport.Transport, error) {
	if s.method == Local {
		return &transport.Local{}, nil
	}
	path, err := j.agentPath()
	if err != nil {
		return nil, err
	}
	if s.method == SSH {
		return &transport.SSH{Hosts: s.hosts, Shell: j.RemoteShell, AgentPath: path, Timeout: j.nodeTimeout() * 3 / 2, Log: log.Named("ssh")}, nil
	}
	command := slurm.NewJobCommand(len(s.hosts), slices.Concat(j.Allocation, j.SlurmOptions))
	if s.named {
		step, warnings := slurm.StepCommand(s.env, all, len(s.hosts))
		command, s.warnings = slices.Concat(step, j.SlurmOptions), append(s.warnings, warnings...)
	}
	return &transport.Srun{
		Nodes: len(s.hosts), Command: command, Env: slurm.StepEnv(os.Environ(), len(all)),
		AgentPath: path, Timeout: j.nodeTimeout(), Log: log.Named("slurm"),
	}, nil
}

func (j *Job) agentPath() (string, error) {
	if strings.HasPrefix(j.AgentPath, "-") {
		return "", fmt.Errorf("--agent-path %q would be taken for an option; give a full path", j.AgentPath)
	}
	if j.AgentPath != "" {
		return j.AgentPath, nil
	}
	return os.Executable()
}
