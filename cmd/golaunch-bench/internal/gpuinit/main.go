// Package gpuinit is "golaunch-bench init". It measures how long processes wait
// for a GPU when they all start at once.
package gpuinit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const (
	exitFailed = 1
	exitUsage  = 2

	// maxProcs is golaunch's limit on the locales of one node.
	maxProcs = 8192
)

// stage is how far a child takes the driver.
type stage string

const (
	stageInit    stage = "init"
	stageContext stage = "context"
	// The probes run alone, before any measurement.
	probeDriver stage = "probe-driver"
	probeMemory stage = "probe-memory"
)

type options struct {
	counts  []int
	stage   stage
	csv     bool
	timeout time.Duration
	child   stage
}

// Main runs the command on the arguments after "init" and returns its exit code.
func Main(args []string) int {
	o, err := parse(args, os.Stdout)
	code := exitUsage
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
	case o.child != "":
		return runChild(o.child)
	default:
		code, err = sweep(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "golaunch-bench init:", err)
	}
	return code
}

func parse(args []string, help io.Writer) (o options, err error) {
	flags := pflag.NewFlagSet("init", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	procs := flags.String("procs", "1,8,32", "comma-separated `counts` of processes, one round for each")
	stageName := flags.String("stage", string(stageInit), "`init|context`: cuInit alone, or also a context and a stream")
	format := flags.String("format", "text", "`text|csv`")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "kill a round's unfinished processes after this long and count them as failed")
	flags.StringVar((*string)(&o.child), "child", "", "")
	flags.Lookup("child").Hidden = true
	flags.Usage = func() {}
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintf(help, "Usage: golaunch-bench init [flags]\n\nReleases N processes into the CUDA driver at once and reports how long they wait.\n\n%s", flags.FlagUsages())
		return o, err
	} else if err != nil {
		return o, fmt.Errorf("%w (see --help)", err)
	}
	o.stage, o.csv = stage(strings.ToLower(*stageName)), strings.EqualFold(*format, "csv")
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: give counts as --procs 1,8,32", flags.Arg(0))
	case o.stage != stageInit && o.stage != stageContext:
		return o, fmt.Errorf("--stage %q is unknown: use init or context", *stageName)
	case !o.csv && !strings.EqualFold(*format, "text"):
		return o, fmt.Errorf("--format %q is unknown: use text or csv", *format)
	case o.timeout <= 0:
		return o, fmt.Errorf("--timeout %v must be positive", o.timeout)
	}
	for field := range strings.SplitSeq(*procs, ",") {
		count, err := strconv.ParseUint(strings.TrimSpace(field), 10, 31)
		if err != nil || count < 1 || count > maxProcs {
			return o, fmt.Errorf("--procs: %q is not a whole number from 1 to %d", field, maxProcs)
		}
		o.counts = append(o.counts, int(count))
	}
	return o, nil
}
