package gpuinit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// round is the outcome of releasing some children together.
type round struct {
	start   time.Duration // on the monotonic clock
	results []result
	exit    time.Duration // from letting the children go until the last had gone
}

// gate holds all children until its write end closes, which wakes them together.
type gate struct{ wait, open *os.File }

func newGate() (g gate, err error) {
	g.wait, g.open, err = os.Pipe()
	return g, err
}

func (g gate) close() {
	g.wait.Close()
	g.open.Close()
}

// child is the parent's view of one process.
type child struct {
	cmd     *exec.Cmd
	reports *os.File
	decoder *json.Decoder
	result  result
	silent  error // why it gave no report
}

func runRound(s stage, count int, timeout time.Duration) (r round, err error) {
	self, err := os.Executable()
	if err != nil {
		return r, err
	}
	release, err := newGate()
	if err != nil {
		return r, err
	}
	defer release.close()
	leave, err := newGate()
	if err != nil {
		return r, err
	}
	defer leave.close()

	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	children := make([]*child, 0, count)
	for range count {
		c, err := startChild(ctx, self, s, release, leave)
		if err != nil {
			kill()
			forEach(children, (*child).reap)
			return r, fmt.Errorf("starting process %d of %d: %w", len(children)+1, count, err)
		}
		children = append(children, c)
	}
	collect := func() {
		deadline := time.Now().Add(timeout)
		forEach(children, func(c *child) { c.read(deadline) })
	}
	collect() // ready
	r.start = now()
	release.open.Close()
	collect() // done

	// Children stay until now, so that no exit competes with another's start.
	leaving := time.Now()
	leave.open.Close()
	defer time.AfterFunc(timeout, kill).Stop()
	forEach(children, (*child).reap)
	r.exit = time.Since(leaving)
	for _, c := range children {
		r.results = append(r.results, c.result)
	}
	return r, nil
}

func startChild(ctx context.Context, self string, s stage, release, leave gate) (*child, error) {
	reports, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.CommandContext(ctx, self, "init", "--child", string(s))
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr // an interposer's chatter must not reach the CSV
	cmd.ExtraFiles = []*os.File{theirs, release.wait, leave.wait}
	if err := cmd.Start(); err != nil {
		reports.Close()
		return nil, err
	}
	return &child{cmd: cmd, reports: reports, decoder: json.NewDecoder(reports)}, nil
}

func forEach(children []*child, do func(*child)) {
	var all sync.WaitGroup
	for _, c := range children {
		all.Go(func() { do(c) })
	}
	all.Wait()
}

// read takes the next report. A child's death closes its pipe, so it cannot
// hold up the barrier.
func (c *child) read(deadline time.Time) {
	if c.silent != nil || c.result.Failure != "" {
		return
	}
	if c.silent = cmp.Or(c.reports.SetReadDeadline(deadline), c.decoder.Decode(&c.result)); os.IsTimeout(c.silent) {
		_ = c.cmd.Process.Kill() // it may have just died by itself
	}
}

func (c *child) reap() {
	_ = c.cmd.Wait() // ProcessState has the cause
	c.reports.Close()
	switch {
	case os.IsTimeout(c.silent):
		c.result.Failure = "no answer within --timeout"
	case c.silent != nil:
		c.result.Failure = fmt.Sprintf("died (%v)", c.cmd.ProcessState)
	}
}

// failures has a line for each cause.
func (r round) failures() (lines []string) {
	counts := map[string]int{}
	for _, result := range r.results {
		if result.Failure != "" {
			counts[result.Failure]++
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%d of %d processes failed: %s", counts[cause], len(r.results), cause))
	}
	return lines
}
