package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/golaunch/golaunch/launcher/internal/output"
	"github.com/golaunch/golaunch/launcher/internal/pmi"
	"github.com/golaunch/golaunch/launcher/internal/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// describeJob fills in what every agent is told first.
func (s *session) describeJob() error {
	j, env, remote := s.job, s.site.env, s.site.method != Local
	s.prepare = wire.Prepare{Probe: remote, Describe: s.surveyOnly, Timeout: j.nodeTimeout(), Grace: j.Grace}
	if s.surveyOnly {
		return nil
	}
	if j.Dir != "" || remote {
		dir, err := filepath.Abs(j.Dir)
		if err != nil {
			return fmt.Errorf("cannot find the working directory: %w; give a full path with --chdir", err)
		}
		s.prepare.Dir, env = dir, env.With("PWD="+dir)
	}
	s.prepare.Args, s.prepare.Env = j.Args, env
	return nil
}

// greet sends a node that has just connected its Prepare.
func (s *session) greet(node int) {
	m := s.prepare
	m.FindPort = s.job.Torch && node == 0
	s.nodes[node].conn.Send(&m)
}

// startHere probes and plans this machine while its agent is still starting,
// so that the agent finds its locales waiting. That is, unless the job needs
// the agent's answer first: for torch's port, or so that a mistyped program
// does not empty the files of an earlier run.
func (s *session) startHere() {
	s.handle(<-s.events)
	var err error
	if s.survey, err = s.site.surveyHere(s.log); err == nil && !s.job.Torch && s.job.OutputDir == "" && s.job.TraceFile == "" {
		err = s.launch()
	}
	if err != nil {
		s.fail(err)
	}
}

// ready notes a node's answer. No locale starts until every node has a plan.
func (s *session) ready(node int, answer *wire.Ready) {
	if s.site.method == Slurm {
		s.site.hosts[node] = answer.Host
	}
	s.log.Debug("agent ready", "host", s.site.hosts[node])
	s.answers[node] = answer
	if s.answered++; s.answered < len(s.nodes) || s.ending {
		return
	}
	s.site.named = true
	if err := s.allReady(); err != nil {
		s.fail(err)
	}
}

func (s *session) allReady() (err error) {
	if s.survey == nil {
		if s.survey, err = s.site.surveyOf(s.answers); err != nil {
			return err
		}
	}
	s.survey.masterHost, s.survey.masterPort = s.answers[0].Host, s.answers[0].Port
	if s.surveyOnly {
		s.end(0)
		return nil
	}
	if s.layout == nil {
		if err := s.launch(); err != nil {
			return err
		}
	}
	s.log.warnAll(s.layout.warnings)
	return nil
}

// launch plans the job, opens its output and has the agents start.
func (s *session) launch() (err error) {
	if s.layout, err = s.job.lay(s.site, s.survey); err != nil {
		return err
	}
	locales := s.layout.plan.Locales
	s.output, err = output.Open(output.Options{
		Stdout: os.Stdout, Stderr: os.Stderr, Locales: locales,
		Label: s.job.Label, Dir: s.job.OutputDir, TraceFile: s.job.TraceFile,
		Host: func(locale int) string { return s.site.hosts[s.layout.nodeOf(locale)] },
	})
	if err != nil {
		return fmt.Errorf("%w; name a place that can be written", err)
	}
	s.log.redirect(s.output)
	s.barrier = pmi.NewBarrier(locales)
	if s.site.method == Local {
		proc.ReserveThreads(locales)
	}
	s.sendStarts()
	if s.job.TimeLimit > 0 {
		s.timeLimit = time.After(s.job.TimeLimit)
	}
	return nil
}

func (s *session) sendStarts() {
	const totalCredit, minCredit, maxCredit = 16 << 20, 16 << 10, 1 << 20
	plan := s.layout.plan
	counts := make([]int, len(plan.Nodes))
	for i, node := range plan.Nodes {
		counts[i] = len(node.Partitions)
	}
	shared := wire.Start{
		JobSize: plan.Locales, JobName: fmt.Sprintf("golaunch_%d_%x", os.Getpid(), time.Now().UnixNano()), Mapping: pmi.Mapping(counts),
		Window: min(max(totalCredit/len(s.nodes), minCredit), maxCredit),
		// Locales have no terminal, so only the launcher can read one.
		InheritStdin: s.site.method == Local && !isatty.IsTerminal(os.Stdin.Fd()),
		Trace:        s.job.TraceFile != "", ReportBound: s.job.Verbose,
	}
	for i, node := range plan.Nodes {
		start := shared
		start.FirstID, start.Locales = node.FirstID, make([]wire.Locale, len(node.Partitions))
		for local, part := range node.Partitions {
			start.Locales[local] = wire.Locale{CPUs: part.CPUs.String(), Env: s.layout.env.Changes(i, local)}
			if s.job.BindMemory {
				start.Locales[local].Memory = part.NUMA
			}
		}
		n := &s.nodes[i]
		n.creditStep = shared.Window / 4
		n.output.Store(s.output)
		n.conn.Send(&start)
	}
	if !shared.InheritStdin {
		s.stdin = wire.NewWindow(wire.StdinWindow)
		go func(conn *wire.Conn) {
			<-conn.Flushed() // chunks bypass the queue, and must not overtake Start
			forwardStdin(wire.NewChunkWriter(conn, wire.Stdin, s.stdin))
		}(s.nodes[0].conn)
	}
}
