// Package talk measures the runtime's messages, calls and collectives beside the
// same work in C on MPI. The two take turns, so that both meet the same noise.
package talk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// setting is a job and what is measured in it.
type setting struct {
	name    string
	locales int
	overTCP bool
	works   []string
}

// unit is how a figure is shown.
type unit int

const (
	microseconds unit = iota
	nanoseconds
	rate // of largeBytes
)

// works describes what the workers can measure.
var works = map[string]struct {
	title string
	unit  unit
}{
	"small":     {"8 bytes, one way", microseconds},
	"allreduce": {"AllReduce of one number", microseconds},
	"fold":      {"AllReduce, own function", microseconds},
	"on":        {"On, round trip", microseconds},
	"large":     {"4 MiB, back and forth", rate},
	"stream":    {"4 MiB, one after another", rate},
	"put":       {"Put of 4 MiB", rate},
	"scatter":   {"random update, ScatterAdd", nanoseconds},
	"mailbox":   {"random update, Mailbox", nanoseconds},
	"add":       {"Add on the own block", nanoseconds},
	"halo":      {"halo of a cube of 128", microseconds},
	"smallhalo": {"halo of a cube of 32", microseconds},
}

type options struct {
	golaunch, mpi string
	only, works   []string
	runs, many    int
	timeout       time.Duration
}

// Main is `golaunch-bench talk`.
func Main(args []string) int {
	self, _ := os.Executable()
	var o options
	flags := pflag.NewFlagSet("golaunch-bench talk", pflag.ContinueOnError)
	flags.StringVar(&o.golaunch, "golaunch", filepath.Join(filepath.Dir(self), "golaunch"), "the golaunch to use")
	flags.StringVar(&o.mpi, "mpi", "mpich", "the MPI to compare with: mpich, openmpi or none")
	flags.StringSliceVar(&o.only, "only", []string{"node", "tcp", "many"}, "two locales on one node, two over loopback TCP, or many on one node")
	flags.StringSliceVar(&o.works, "work", nil, "measure only these, of "+workNames())
	flags.IntVar(&o.many, "locales", 8, "how many are many")
	flags.IntVar(&o.runs, "runs", 3, "runs of each job")
	flags.DurationVar(&o.timeout, "timeout", 2*time.Minute, "fail if a run takes longer")
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	var settings []setting
	if err == nil {
		settings, err = o.settings(flags.Args())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v; see --help\n", flags.Name(), err)
		return 2
	}
	if err := o.compare(self, settings); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", flags.Name(), err)
		return 1
	}
	return 0
}

func (o *options) settings(extra []string) (chosen []setting, err error) {
	all := []setting{
		{"node", 2, false, []string{"small", "allreduce", "fold", "on", "large", "stream", "put", "scatter", "mailbox", "add", "halo", "smallhalo"}},
		{"tcp", 2, true, []string{"small", "allreduce", "on", "large", "stream", "scatter", "mailbox", "halo", "smallhalo"}},
		{"many", o.many, false, []string{"allreduce", "scatter", "mailbox", "halo", "smallhalo"}},
	}
	if len(extra) > 0 || o.runs < 1 || o.many < 1 {
		return nil, errors.New("it takes only flags, and counts of 1 or more")
	}
	if _, known := mpis[o.mpi]; !known && o.mpi != "none" {
		return nil, fmt.Errorf("--mpi %q is none of mpich, openmpi and none", o.mpi)
	}
	for _, name := range o.works {
		if _, known := works[name]; !known {
			return nil, fmt.Errorf("--work %q is none of %s", name, workNames())
		}
	}
	for _, name := range o.only {
		i := slices.IndexFunc(all, func(s setting) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("--only %q is none of node, tcp and many", name)
		}
		s := all[i]
		s.works = slices.DeleteFunc(slices.Clone(s.works), func(work string) bool { return o.works != nil && !slices.Contains(o.works, work) })
		if len(s.works) > 0 {
			chosen = append(chosen, s)
		}
	}
	for _, name := range o.works {
		if !slices.ContainsFunc(chosen, func(s setting) bool { return slices.Contains(s.works, name) }) {
			return nil, fmt.Errorf("--work %s is not measured in the jobs of --only; add node to those", name)
		}
	}
	return chosen, nil
}

func workNames() string { return strings.Join(slices.Sorted(maps.Keys(works)), ", ") }

// loopback holds UCX, under either side, to TCP within this machine.
var loopback = []string{"UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo"}

func (o *options) compare(self string, settings []setting) error {
	folder, err := os.MkdirTemp("", "golaunch-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	var peer *builtPeer
	if m, chosen := mpis[o.mpi]; chosen {
		if peer, err = m.build(folder); err != nil {
			return err
		}
	}
	fmt.Printf("%-5s %7s  %-25s %13s %13s  %s\n", "job", "locales", "work", "golaunch", o.mpi, "ratio")
	for _, s := range settings {
		argv, env := []string{o.golaunch, "-q", "-nl", strconv.Itoa(s.locales), self, WorkerCommand}, []string(nil)
		if s.overTCP {
			env = append(slices.Clone(loopback), envApart+"=1")
		}
		ours, theirs := map[string][]float64{}, map[string][]float64{}
		for range o.runs {
			if err := o.run(append(argv, s.works...), env, ours); err != nil {
				return err
			}
			if peer != nil {
				if err := o.run(peer.command(s), peer.environment(s), theirs); err != nil {
					return err
				}
			}
		}
		for _, name := range s.works {
			fmt.Println(row(s, name, ours[name], theirs[name]))
		}
	}
	return nil
}

// run adds a job's "NAME SECONDS" lines to times.
func (o *options) run(argv, env []string, times map[string][]float64) error {
	ctx, cancel := context.WithTimeout(context.Background(), o.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it ends its ranks
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(argv, " "), errors.Join(ctx.Err(), err))
	}
	for line := range strings.Lines(string(out)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if seconds, err := strconv.ParseFloat(text, 64); err == nil {
			times[name] = append(times[name], seconds)
		}
	}
	return nil
}

func row(s setting, name string, ours, theirs []float64) string {
	figure := func(times []float64) (value float64, text string) {
		switch {
		case len(times) == 0:
			return 0, "-"
		case works[name].unit == rate:
			value = largeBytes / median(times) / 1e9
			return value, fmt.Sprintf("%.2f GB/s", value)
		case works[name].unit == nanoseconds:
			value = median(times) * 1e9
			return value, fmt.Sprintf("%.2f ns", value)
		}
		value = median(times) * 1e6
		return value, fmt.Sprintf("%.2f µs", value)
	}
	ourValue, ourText := figure(ours)
	theirValue, theirText := figure(theirs)
	ratio := "-"
	if theirValue > 0 {
		ratio = fmt.Sprintf("%.3g", ourValue/theirValue)
	}
	return fmt.Sprintf("%-5s %7d  %-25s %13s %13s  %s", s.name, s.locales, works[name].title, ourText, theirText, ratio)
}
