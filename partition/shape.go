package partition

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/internal/spelling"
)

// Limits of one job.
const (
	MaxLocales        = 1 << 20
	MaxNodes          = 1 << 16
	MaxLocalesPerNode = 1 << 13
)

// unit is what a suffix makes each locale out of.
type unit string

const (
	unitShare  unit = "" // an equal share of the node's cores
	unitSocket unit = "socket"
	unitNUMA   unit = "numa"
	unitLLC    unit = "llc"
	unitCore   unit = "core"
	unitGPU    unit = "gpu"
	unitNIC    unit = "nic"
)

// Shape is a parsed -nl argument. The zero value stands for its absence.
type Shape struct {
	locales int // of a bare count
	nodes   int // before the x; 0 with a unit means every node
	perNode int // after the x; 0 if left out
	unit    unit
	slots   bool // one locale for each slot of the hosts
}

// ParseShape reads "8", "2x4", "2x", "2x4numa", "2xgpu", "gpu" or "slots". Letter
// case and surrounding spaces do not matter.
func ParseShape(text string) (Shape, error) {
	shape, err := parseShape(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return Shape{}, fmt.Errorf("-nl %.40q: %w", text, err)
	}
	return shape, nil
}

func parseShape(text string) (shape Shape, err error) {
	const forms = "write LOCALES (8), NODESxLOCALES (2x4), NODESx[LOCALES]SUFFIX (2x4numa, 2xgpu), SUFFIX (core, gpu) or slots"
	if text == "slots" {
		return Shape{slots: true}, nil
	}
	first, rest := cutDigits(text)
	if first == "" {
		if u, known := parseUnit(text); known && u != unitShare {
			return Shape{unit: u}, nil
		}
		// "node" is another tool's name for a NUMA domain only after an x.
		if u, near := guessUnit(text); near && len(text) > 1 && !strings.HasPrefix(text, "node") {
			return Shape{}, fmt.Errorf("unknown suffix; did you mean %s?", u)
		}
		return Shape{}, fmt.Errorf("it is neither a positive whole number nor a suffix; %s", forms)
	}
	if rest == "" {
		shape.locales, err = parseCount(first, "locales", MaxLocales)
		return shape, err
	}
	rest, hasNodes := strings.CutPrefix(strings.TrimSpace(rest), "x")
	if !hasNodes {
		if u, ok := parseUnit(rest); ok {
			return Shape{}, fmt.Errorf("a suffix needs a node count; did you mean 1x%.20s%s?", first, u)
		}
		return Shape{}, fmt.Errorf("unexpected %.20q; %s", rest, forms)
	}
	if shape.nodes, err = parseCount(first, "nodes", MaxNodes); err != nil {
		return Shape{}, err
	}
	second, suffix := cutDigits(strings.TrimSpace(rest))
	if second != "" {
		if shape.perNode, err = parseCount(second, "locales on one node", MaxLocalesPerNode); err != nil {
			return Shape{}, err
		}
	}
	if total := shape.nodes * shape.perNode; total > MaxLocales {
		return Shape{}, tooMany(total, "locales", MaxLocales)
	}
	suffix = strings.TrimSpace(suffix)
	var known bool
	if shape.unit, known = parseUnit(suffix); known {
		return shape, nil
	}
	if suffix[0] < 'a' || suffix[0] > 'z' {
		return Shape{}, fmt.Errorf("unexpected %.20q; %s", suffix, forms)
	}
	if shape.unit, known = guessUnit(suffix); known {
		return Shape{}, fmt.Errorf("unknown suffix %.20q; did you mean %s?", suffix, shape)
	}
	return Shape{}, fmt.Errorf("unknown suffix %.20q; use socket, numa, llc, core, gpu or nic", suffix)
}

func cutDigits(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}

func parseCount(digits, what string, limit int) (int, error) {
	count, err := strconv.Atoi(digits)
	if err != nil || count > limit {
		return 0, fmt.Errorf("%.20s %s are past the limit of %d", digits, what, limit)
	}
	if count == 0 {
		return 0, fmt.Errorf("the number of %s must be at least 1", what)
	}
	return count, nil
}

func tooMany(count int, what string, limit int) error {
	return fmt.Errorf("%d %s are past the limit of %d", count, what, limit)
}

func parseUnit(suffix string) (unit, bool) {
	switch u := unit(suffix); u {
	case "s":
		return unitSocket, true
	case "c":
		return unitCore, true
	case unitShare, unitSocket, unitNUMA, unitLLC, unitCore, unitGPU, unitNIC:
		return u, true
	}
	return unitShare, false
}

// guessUnit finds the suffix that a user meant, by another tool's name for it
// or by spelling.
func guessUnit(suffix string) (unit, bool) {
	switch strings.TrimSuffix(suffix, "s") {
	case "package", "pack", "pkg":
		return unitSocket, true
	case "n", "node", "numanode", "nm", "ldom", "mem":
		return unitNUMA, true
	case "l", "l2", "l3", "l3cache", "cache", "ccx", "ccd":
		return unitLLC, true
	case "cpu", "pu", "thread":
		return unitCore, true
	case "g", "cuda", "device":
		return unitGPU, true
	case "net", "hca", "ib":
		return unitNIC, true
	}
	nearest := unit(spelling.Nearest(suffix, []string{"socket", "numa", "llc", "core", "gpu", "nic"}))
	return nearest, nearest != unitShare
}

// IsZero reports whether -nl was absent.
func (s Shape) IsZero() bool { return s == Shape{} }

// IsSlots reports whether the shape is "slots".
func (s Shape) IsSlots() bool { return s.slots }

// IsBareSuffix reports whether the shape is a suffix alone, such as "gpu", which
// means one locale for each of those on every node.
func (s Shape) IsBareSuffix() bool { return s.nodes == 0 && s.unit != unitShare }

// Count returns the locales of a bare count, such as "8", and 0 for any other shape.
func (s Shape) Count() int { return s.locales }

// MarshalText returns the shape as String does.
func (s Shape) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Shape) UnmarshalText(text []byte) (err error) {
	if *s = (Shape{}); len(text) > 0 {
		*s, err = ParseShape(string(text))
	}
	return err
}

// String returns the shape in a form that ParseShape reads, or "" for the zero Shape.
func (s Shape) String() string {
	switch {
	case s.IsZero():
		return ""
	case s.slots:
		return "slots"
	case s.IsBareSuffix():
		return string(s.unit)
	case s.nodes == 0:
		return strconv.Itoa(s.locales)
	case s.perNode == 0:
		return fmt.Sprintf("%dx%s", s.nodes, s.unit)
	}
	return fmt.Sprintf("%dx%d%s", s.nodes, s.perNode, s.unit)
}
