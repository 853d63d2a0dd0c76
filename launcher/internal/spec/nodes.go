package spec

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/golaunch/golaunch/launcher/internal/site"
	"github.com/golaunch/golaunch/launcher/internal/transport"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// slowProbe is how long a probe may take before the user is told of it.
const slowProbe = 2 * time.Second

// Reach is how a site's nodes are to be reached.
type Reach struct {
	AgentPath   string // empty means this executable's
	NodeTimeout time.Duration
	Embedded    bool // the launcher's process is not the job's alone
	Log         hclog.Logger
}

// Nodes is a job's site, the way to it and, once surveyed, what it has.
type Nodes struct {
	*site.Site
	Transport transport.Transport
	Survey    *site.Survey
	DryRun    bool

	reach   Reach
	answers []*wire.Ready // nil if none were needed
}

// FindNodes contacts none of them. The result must be closed.
func FindNodes(options site.Options, reach Reach) (*Nodes, error) {
	where, err := site.Find(options)
	if err != nil {
		return nil, err
	}
	n := &Nodes{Site: where, DryRun: options.DryRun, reach: reach}
	if err := n.NewTransport(); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// NewTransport sets a transport to the current hosts, that has not been started.
func (n *Nodes) NewTransport() error {
	if n.Method == site.Local {
		n.Transport = &transport.Local{Embedded: n.reach.Embedded}
		return nil
	}
	path, err := AgentPath(n.reach.AgentPath)
	if n.Method == site.SSH {
		n.Transport = &transport.SSH{Hosts: n.Hosts, Shell: n.Shell, AgentPath: path, Timeout: n.reach.NodeTimeout * 3 / 2, Log: n.reach.Log.Named("ssh")}
	} else {
		n.Transport = &transport.Srun{Nodes: len(n.Hosts), Command: n.SrunCommand, Env: n.SrunEnv, AgentPath: path, Timeout: n.reach.NodeTimeout, Log: n.reach.Log.Named("slurm")}
	}
	return err
}

// AgentPath returns golaunch's path on the nodes, given the user's word for it.
func AgentPath(given string) (string, error) {
	if strings.HasPrefix(given, "-") {
		return "", fmt.Errorf("--agent-path %q would be taken for an option; give a full path", given)
	}
	if given != "" {
		return given, nil
	}
	return os.Executable()
}

// NeedAgents reports whether only the agents can tell what the nodes have. A dry
// run asks none if it has a topology, or if Slurm has yet to choose them.
func (n *Nodes) NeedAgents() bool {
	if n.DryRun && (n.TopologyOverride != nil || !n.HostsKnown) {
		return false
	}
	return !n.Transport.Traits().OnThisMachine
}

// TakeSurvey sets Survey. The answers may be nil unless NeedAgents. After
// site.ErrHostsMerged, the launch must start over with a new transport.
func (n *Nodes) TakeSurvey(answers []*wire.Ready) (err error) {
	switch n.answers = answers; {
	case n.NeedAgents():
		said := make([]site.Answer, len(answers))
		for i, answer := range answers {
			said[i] = site.Answer{Host: answer.Host, Machine: answer.Machine, Topology: answer.Topology, Claim: answer.Claim, Warnings: answer.Warnings}
		}
		n.Survey, err = n.SurveyOf(said)
	case n.DryRun && n.TopologyOverride != nil:
		n.Survey = &site.Survey{}
	default:
		defer time.AfterFunc(slowProbe, func() { n.reach.Log.Warn("waiting for the probe of this node; a GPU driver may be slow to answer") }).Stop()
		n.Survey, err = n.SurveyHere(n.DryRun)
	}
	return err
}
