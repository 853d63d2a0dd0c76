// Package report prints a node or a plan, as text for people or JSON for scripts.
package report

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// Format is the form of a report.
type Format int

// The zero Format is the default.
const (
	Text Format = iota
	JSON
)

// ParseFormat reads "text" or "json", in any letter case.
func ParseFormat(name string) (Format, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "text":
		return Text, nil
	case "json":
		return JSON, nil
	}
	return Text, fmt.Errorf("unknown format %.40q; use text or json", name)
}

// Style is how a report looks.
type Style struct {
	Format Format
	Colour bool // for text only
}

// Job is what a dry run shows.
type Job struct {
	Plan     *partition.Plan
	Hosts    []string // one for each node of the plan
	Warnings []string // all of them, the plan's included; shown in JSON only
	// Env returns the variables that the launcher sets for a locale.
	Env func(node, local int) map[string]string
	// Unset, which may be nil, returns the variables that it removes.
	Unset    func(node, local int) []string
	Commands []string // ssh or srun lines, already quoted for a shell
}

// Topology is being written.
func Topology(io.Writer, Style, []string, []*topology.Node) error { return errors.ErrUnsupported }

// Plan is being written.
func Plan(io.Writer, Style, Job) error { return errors.ErrUnsupported }
