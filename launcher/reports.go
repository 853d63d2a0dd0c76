package launcher

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/report"
	"github.com/golaunch/golaunch/launcher/internal/slurm"
	"github.com/golaunch/golaunch/topology"
)

// DryRun prints the plan and starts no locale. It asks real nodes for their
// topology, unless one is stated or Slurm has yet to choose them.
func (j *Job) DryRun() int {
	return j.inspect(func(s *site, found *survey, log *logger) error {
		l, err := j.lay(s, found)
		if err != nil {
			return err
		}
		log.warnAll(l.warnings)
		return printOut(func(w io.Writer) error {
			return report.Plan(w, j.style(), report.Job{
				Plan: l.plan, Hosts: s.hosts, Warnings: l.warnings, Commands: s.transport.Commands(),
				Env: func(node, local int) map[string]string {
					set := map[string]string{}
					for _, change := range slices.Concat(j.Env, l.env.Changes(node, local)) {
						if key, value, sets := strings.Cut(change, "="); sets {
							set[key] = value
						} else {
							delete(set, key)
						}
					}
					return set
				},
				Unset: func(node, local int) []string {
					return slices.DeleteFunc(l.env.Changes(node, local), func(change string) bool { return strings.Contains(change, "=") })
				},
			})
		})
	})
}

// ShowTopology prints the nodes.
func (j *Job) ShowTopology() int {
	return j.inspect(func(s *site, found *survey, log *logger) error {
		log.warnAll(slices.Concat(s.warnings, found.warnings))
		hosts, nodes := s.hosts, found.nodes
		if s.stated != nil {
			hosts, nodes = hosts[:1], []*topology.Node{s.stated}
		}
		return printOut(func(w io.Writer) error { return report.Topology(w, j.style(), hosts, nodes) })
	})
}

func (j *Job) inspect(show func(*site, *survey, *logger) error) int {
	log := j.newLog()
	s, err := j.findSite(log, true)
	if err != nil {
		return log.conclude(err)
	}
	found := &survey{}
	switch {
	case s.stated != nil:
	case s.method == Local:
		found, err = probeHere(s.env, true, log)
	case !s.named:
		if found, err = probeHere(s.env, true, log); err == nil {
			found.nodes = slices.Repeat(found.nodes, len(s.hosts))
			found.warnings = append(found.warnings, "Slurm has not chosen the nodes, so this machine stands in for them; --topology can describe one")
		}
	default:
		session := newSession(j, s, log)
		session.surveyOnly = true
		if code := session.run(); code != 0 {
			return code
		}
		found = session.survey
	}
	if err == nil {
		found.masterHost = cmp.Or(found.masterHost, s.hosts[0])
		err = show(s, found, log)
	}
	return log.conclude(err)
}

// BatchScript prints a script for sbatch that runs golaunch on the job's nodes,
// with the flags and then the program.
func (j *Job) BatchScript(flags []string) int {
	log := j.newLog()
	return log.conclude(j.batchScript(flags))
}

func (j *Job) batchScript(flags []string) error {
	if j.Method == Local || j.method(nil) == SSH {
		return errors.New("--generate-sbatch-script is for Slurm; drop --hosts, --hostfile and --launcher")
	}
	request, err := j.request(&site{env: j.environment()})
	if err != nil {
		return err
	}
	nodes, err := request.Nodes(0)
	if err != nil {
		return err
	}
	path, err := j.agentPath()
	if err != nil {
		return err
	}
	script, err := slurm.Script(nodes, slices.Concat(j.Allocation, j.SlurmOptions), slices.Concat([]string{path}, flags, []string{"--"}, j.Args))
	if err != nil {
		return err
	}
	return printOut(func(w io.Writer) error {
		_, err := io.WriteString(w, script)
		return err
	})
}

func (j *Job) style() report.Style {
	if j.JSON {
		return report.Style{Format: report.JSON}
	}
	return report.Style{Colour: isatty.IsTerminal(os.Stdout.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func printOut(write func(io.Writer) error) error {
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	if err := cmp.Or(write(out), out.Flush()); err != nil {
		return exit.Errorf(exit.Broken, "cannot print the report: %v", err)
	}
	return nil
}
