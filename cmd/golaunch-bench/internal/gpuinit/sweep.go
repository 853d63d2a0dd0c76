package gpuinit

import (
	"fmt"
	"io"
	"os"
	"slices"
)

// sweep runs a round for each count, and returns the exit code.
func sweep(o options) (int, error) {
	if code, err := probe(o); err != nil {
		return code, err
	}
	var out report = &textReport{out: os.Stdout, stage: o.stage}
	progress := io.Writer(os.Stderr)
	if o.csv {
		out, progress = csvReport{os.Stdout}, io.Discard
	}
	out.begin()
	code := 0
	for _, count := range o.counts {
		fmt.Fprintf(progress, "starting %d processes\n", count)
		r, err := runRound(o.stage, count, o.timeout)
		if err != nil {
			return exitFailed, err
		}
		for _, failure := range r.failures() {
			fmt.Fprintln(os.Stderr, "golaunch-bench init:", failure)
			code = exitFailed
		}
		out.add(summarize(r))
	}
	out.end()
	return code, nil
}

// probe asks in a child, since a parent that held the driver open would change
// what is measured.
func probe(o options) (int, error) {
	question := probeDriver
	if o.stage == stageContext {
		question = probeMemory
	}
	r, err := runRound(question, 1, o.timeout)
	if err != nil {
		return exitFailed, err
	}
	answer := r.results[0]
	if answer.Failure != "" {
		return exitFailed, fmt.Errorf("cannot use the GPU: %s", answer.Failure)
	}
	const mib = 1 << 20
	if most := slices.Max(o.counts); answer.ContextBytes*uint64(most) > answer.FreeBytes {
		return exitUsage, fmt.Errorf("%d contexts of %d MiB would not fit the GPU's %d MiB of free memory: use --procs %d or fewer",
			most, answer.ContextBytes/mib, answer.FreeBytes/mib, answer.FreeBytes/answer.ContextBytes)
	}
	return 0, nil
}
