package topology

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// objectType is a level of a synthetic description, by its usual short name.
type objectType string

const (
	untyped     objectType = ""
	typeMachine objectType = "machine"
	typePackage objectType = "pack"
	typeNUMA    objectType = "numa"
	typeL3      objectType = "l3"
	typeL2      objectType = "l2"
	typeCore    objectType = "core"
	typePU      objectType = "pu"
	typeDie     objectType = "die"
	typeGroup   objectType = "group" // and whatever else placement ignores
)

type syntheticLevel struct {
	kind     objectType
	width    int    // its objects in the whole machine
	attached int    // the [numa] nodes on each of them
	indexes  string // the indexes= attribute
}

// synthetic is a parsed description. Its first level is the machine.
type synthetic struct {
	levels      []syntheticLevel
	numaIndexes string
	numaNodes   int
}

// parseSynthetic reads hwloc's description of a symmetric machine, such as
// "pack:2 [numa] l3:4 core:8 pu:2(indexes=core:pu)".
func parseSynthetic(description string) (*Node, error) {
	s := synthetic{levels: []syntheticLevel{{kind: typeMachine, width: 1}}}
	_, rest, err := cutAttributes(strings.ToLower(strings.TrimSpace(description)))
	for rest = strings.TrimSpace(rest); rest != "" && err == nil; rest = strings.TrimSpace(rest) {
		at := rest
		if rest[0] == '[' {
			rest, err = s.attach(rest[1:])
		} else {
			rest, err = s.addLevel(rest)
		}
		if err != nil {
			err = fmt.Errorf("at %.20q: %w", at, err)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := s.settleTypes(); err != nil {
		return nil, err
	}
	return s.node()
}

// cutAttributes skips a leading "(...)" and returns its indexes= value. The
// other attributes are sizes, which placement does not use.
func cutAttributes(text string) (indexes, rest string, err error) {
	if !strings.HasPrefix(text, "(") {
		return "", text, nil
	}
	list, rest, closed := strings.Cut(text[1:], ")")
	if !closed {
		return "", "", errors.New(`a "(" is never closed`)
	}
	for attribute := range strings.FieldsSeq(list) {
		if value, ok := strings.CutPrefix(attribute, "indexes="); ok {
			indexes = value
		}
	}
	return indexes, rest, nil
}

func (s *synthetic) attach(text string) (rest string, err error) {
	inside, rest, closed := strings.Cut(text, "]")
	name, _, _ := strings.Cut(inside, "(")
	if kind, _ := parseObjectType(strings.TrimSpace(name)); !closed || kind != typeNUMA {
		return "", errors.New("only [numa] can stand in brackets")
	}
	indexes, _, err := cutAttributes(inside[len(name):])
	if indexes != "" {
		s.numaIndexes = indexes
	}
	last := &s.levels[len(s.levels)-1]
	last.attached++
	if s.numaNodes += last.width; s.numaNodes > MaxCPUs {
		return "", fmt.Errorf("there are more NUMA nodes than the limit of %d", MaxCPUs)
	}
	return rest, err
}

func (s *synthetic) addLevel(text string) (rest string, err error) {
	if len(s.levels) > maxLevels {
		return "", fmt.Errorf("there are more levels than the limit of %d", maxLevels)
	}
	var level syntheticLevel
	if !isDigits(text[:1]) {
		name, after, found := strings.Cut(text, ":")
		if !found {
			return "", errors.New("a level is TYPE:COUNT, such as core:8")
		}
		if level.kind, err = parseObjectType(strings.TrimSpace(name)); err != nil {
			return "", err
		}
		text = strings.TrimSpace(after)
	}
	rest = strings.TrimLeft(text, "0123456789")
	digits := text[:len(text)-len(rest)]
	if strings.Trim(digits, "0") == "" {
		return "", errors.New("a level's count must be a whole number, 1 or more")
	}
	above := s.levels[len(s.levels)-1].width
	count, err := strconv.Atoi(digits)
	if err != nil || count > MaxCPUs/above {
		return "", fmt.Errorf("there are more CPUs than the limit of %d", MaxCPUs)
	}
	level.width = above * count
	level.indexes, rest, err = cutAttributes(rest)
	s.levels = append(s.levels, level)
	return rest, err
}

// parseObjectType takes, as hwloc does, any start of a name that has two letters or more.
func parseObjectType(name string) (objectType, error) {
	switch cache := strings.TrimSuffix(name, "cache"); cache {
	case "l2", "l2d", "l2u", "l3", "l3d", "l3u":
		return objectType(cache[:2]), nil
	case "l1", "l1d", "l1u", "l1i", "l2i", "l3i", "l4", "l4d", "l4u", "l5", "l5d", "l5u":
		return typeGroup, nil
	}
	for _, known := range []struct {
		name string
		kind objectType
	}{
		{"package", typePackage}, {"socket", typePackage}, {"numanode", typeNUMA}, {"node", typeNUMA},
		{"core", typeCore}, {"pu", typePU}, {"die", typeDie},
		{"group", typeGroup}, {"cluster", typeGroup}, {"module", typeGroup}, {"tile", typeGroup},
	} {
		stem := name
		if known.kind == typeGroup {
			stem = strings.TrimRight(name, "0123456789")
		}
		if len(stem) >= 2 && strings.HasPrefix(known.name, stem) {
			return known.kind, nil
		}
	}
	return untyped, fmt.Errorf("unknown type %.20q; use pack, die, group, numa, l3, l2, l1, core or pu", name)
}

// settleTypes names bare counts, checks the types, and adds one CPU to each
// object of the last level if that is not pu.
func (s *synthetic) settleTypes() error {
	levels := s.levels[1:]
	if len(levels) == 0 {
		return errors.New(`it has no levels; write one such as "pack:2 core:8 pu:2"`)
	}
	last := &levels[len(levels)-1]
	if last.kind == untyped {
		last.kind = typePU
	}
	if above := levels[:len(levels)-1]; last.kind == typePU && !slices.ContainsFunc(above, func(l syntheticLevel) bool { return l.kind != untyped }) {
		for i, kind := range defaultTypes(len(above), s.numaNodes == 0) {
			above[i].kind = kind
		}
	}
	seen := map[objectType]bool{}
	for _, level := range levels {
		switch {
		case level.kind == untyped:
			return errors.New("give every level a type, or none")
		case seen[typePU]:
			return errors.New("pu must be the last level")
		case seen[level.kind] && level.kind != typeGroup:
			return fmt.Errorf("there are two %s levels", level.kind)
		case level.kind == typeNUMA && s.numaNodes > 0:
			return errors.New("use a numa level or [numa], not both")
		}
		seen[level.kind] = true
	}
	for i := range levels {
		if level := &levels[i]; level.kind == typeNUMA {
			level.attached, s.numaNodes, s.numaIndexes = 1, level.width, level.indexes
		}
	}
	if last.kind != typePU {
		s.levels = append(s.levels, syntheticLevel{kind: typePU, width: last.width})
	}
	return nil
}

// defaultTypes returns the types that hwloc gives to count bare levels above the CPUs.
func defaultTypes(count int, needNUMA bool) []objectType {
	var types []objectType
	// Each entry is present from this many levels on, a NUMA level included.
	for _, level := range []struct {
		kind objectType
		from int
	}{{typePackage, 2}, {typeNUMA, 1}, {typeL3, 6}, {typeL2, 4}, {typeGroup, 5}, {typeGroup, 7}, {typeCore, 3}} {
		if needNUMA && count >= level.from || !needNUMA && level.kind != typeNUMA && count+1 >= level.from {
			types = append(types, level.kind)
		}
	}
	return append(slices.Repeat([]objectType{typeGroup}, count-len(types)), types...)
}

func (s *synthetic) node() (*Node, error) {
	pu := s.levels[len(s.levels)-1]
	cpus, err := s.numbering(pu.indexes, pu.width)
	if err != nil {
		return nil, err
	}
	numaIDs, err := s.numbering(s.numaIndexes, s.numaNodes)
	if err != nil {
		return nil, err
	}
	found := survey{allowed: NewCPUSet(cpus...)}
	lists := map[objectType]*[]CPUSet{typePackage: &found.sockets, typeL3: &found.l3, typeL2: &found.l2, typeCore: &found.cores}
	var visit func(depth int, cpus []int)
	visit = func(depth int, cpus []int) {
		if depth+1 < len(s.levels) {
			for child := range slices.Chunk(cpus, pu.width/s.levels[depth+1].width) {
				visit(depth+1, child)
			}
		}
		if list := lists[s.levels[depth].kind]; list != nil {
			*list = append(*list, NewCPUSet(cpus...))
		}
		// Further nodes on one object are memory without CPUs, and only use up numbers.
		if attached := s.levels[depth].attached; attached > 0 {
			found.numa, numaIDs = append(found.numa, numaNode{id: numaIDs[0], cpus: NewCPUSet(cpus...)}), numaIDs[attached:]
		}
	}
	visit(0, cpus)
	slices.SortFunc(found.cores, func(a, b CPUSet) int { return a.First() - b.First() })
	return found.node()
}
