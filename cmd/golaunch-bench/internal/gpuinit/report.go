package gpuinit

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// report prints each round as it ends, so an interrupted sweep keeps its rows.
type report interface {
	begin()
	add(summary)
	end()
}

var columns = []string{"procs", "wall_ms", "min_ms", "p50_ms", "mean_ms", "p95_ms", "p99_ms", "max_ms", "cpu_ms", "blocked_ms", "failed"}

func milliseconds(d time.Duration, decimals int) string {
	return strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', decimals, 64)
}

func (s summary) cells(decimals int) []string {
	cells := []string{strconv.Itoa(s.procs)}
	for _, d := range []time.Duration{s.wall, s.min, s.p50, s.mean, s.p95, s.p99, s.max, s.cpu, s.blocked} {
		cells = append(cells, milliseconds(d, decimals))
	}
	return append(cells, strconv.Itoa(s.failed))
}

type csvReport struct{ out io.Writer }

func (r csvReport) begin()        { fmt.Fprintln(r.out, strings.Join(columns, ",")) }
func (r csvReport) add(s summary) { fmt.Fprintln(r.out, strings.Join(s.cells(3), ",")) }
func (r csvReport) end()          {}

type textReport struct {
	out    io.Writer
	stage  stage
	rounds []summary
}

func (r *textReport) row(cells []string) {
	for _, cell := range cells {
		fmt.Fprintf(r.out, "%8s ", strings.TrimSuffix(cell, "_ms"))
	}
}

func (r *textReport) begin() {
	fmt.Fprintf(r.out, "Stage %s, in ms from the common start\n", r.stage)
	r.row(columns)
	fmt.Fprintf(r.out, "%8s\n", "exit")
}

func (r *textReport) add(s summary) {
	r.rounds = append(r.rounds, s)
	r.row(s.cells(1))
	fmt.Fprintf(r.out, "%8s\n", milliseconds(s.exit, 1))
}

func (r *textReport) end() {
	const width = 50
	longest := time.Duration(1)
	for _, s := range r.rounds {
		longest = max(longest, s.wall)
	}
	fmt.Fprintln(r.out, "\nWall time")
	for _, s := range r.rounds {
		bar := strings.Repeat("#", int((s.wall*width+longest-1)/longest))
		fmt.Fprintf(r.out, "%8d %-*s %s ms\n", s.procs, width, bar, milliseconds(s.wall, 1))
	}
}
