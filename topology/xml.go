package topology

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxObjects bounds the objects of one XML file that we keep a CPU set for:
// a CPU, core, socket, NUMA node and two caches for every CPU number.
const maxObjects = 6 * MaxCPUs

// xmlReader maps hwloc's XML to a survey as the elements stream past. It reads
// each object's own cpuset and ignores the shape of the tree, which differs
// between formats: a NUMA node is a parent in 1.x and a leaf later.
type xmlReader struct {
	survey
	version int
	open    []xmlElement
	objects int
	bounds  []CPUSet // the root's sets, which a CPU must be in to be allowed
	pus     []CPUSet
	kinds   []*cpuKind
	devices []*xmlDevice
}

// xmlElement is what an open element passes on to its children.
type xmlElement struct {
	inObject, inCore bool
	cpuset           string // of the nearest object that has one
	numa             bool   // it is the last of the survey's NUMA nodes
	device           *xmlDevice
	osDevice         string
	kind             *cpuKind
}

type attributes []xml.Attr

func (a attributes) get(name string) string {
	for _, attribute := range a {
		if attribute.Name.Local == name {
			return strings.TrimSpace(attribute.Value)
		}
	}
	return ""
}

// tokenReader bounds one tag, whose attributes the decoder would otherwise
// collect at ten times their size.
type tokenReader struct {
	*bytes.Reader
	used int
}

func (r *tokenReader) ReadByte() (byte, error) {
	if r.used++; r.used > 1<<20 {
		return 0, errors.New("a tag or text is longer than the limit of 1 MiB")
	}
	return r.Reader.ReadByte()
}

func parseXML(text []byte) (*Node, error) {
	source := &tokenReader{Reader: bytes.NewReader(text)}
	decoder := xml.NewDecoder(source)
	// The text is UTF-8 by now, whatever it declares.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var r xmlReader
	for {
		offset := int(decoder.InputOffset())
		source.used = 0
		token, err := decoder.Token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			if strings.HasPrefix(syntax.Msg, "unexpected EOF") {
				return nil, fmt.Errorf("line %d: unexpected end of the XML; the file is truncated, so export it again", syntax.Line)
			}
			return nil, fmt.Errorf("line %d: bad XML: %.100s", syntax.Line, printable(syntax.Msg))
		}
		if errors.Is(err, io.EOF) {
			return r.finish(place(text, len(text)))
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = r.start(token.Name.Local, token.Attr)
		case xml.EndElement:
			r.open = r.open[:len(r.open)-1]
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place(text, offset), err)
		}
	}
}

func (r *xmlReader) start(name string, attrs attributes) error {
	if len(r.open) == 0 {
		r.open = append(r.open, xmlElement{})
		return r.root(name, attrs)
	}
	// The <topology> around the levels is not one of them.
	if len(r.open) > maxLevels {
		return fmt.Errorf("the XML is nested deeper than the limit of %d levels", maxLevels)
	}
	parent := r.open[len(r.open)-1]
	element := parent
	element.numa = false
	var err error
	switch name {
	case "object":
		err = r.object(&element, attrs)
	case "cpukind":
		element.kind = &cpuKind{infos: map[string]string{rankKey: attrs.get("forced_efficiency")}}
		element.kind.cpus, err = r.cpuset(attrs.get("cpuset"))
		r.kinds = append(r.kinds, element.kind)
	case "info":
		err = r.info(parent, attrs.get("name"), attrs.get("value"))
	}
	r.open = append(r.open, element)
	return err
}

func (r *xmlReader) root(name string, attrs attributes) error {
	if name != "topology" {
		return fmt.Errorf("<%.40s> is not hwloc's <topology>; export one with `lstopo FILE.xml`", name)
	}
	if r.version != 0 {
		return errors.New("a second <topology> starts here; keep one in a file")
	}
	major, _, _ := strings.Cut(cmp.Or(attrs.get("version"), "1"), ".")
	if r.version, _ = strconv.Atoi(major); r.version < 1 || r.version > 3 {
		return fmt.Errorf("hwloc XML version %.20q is not 1.x, 2.x or 3.x; export it with `lstopo --export-xml-flags v2`", attrs.get("version"))
	}
	return nil
}

func (r *xmlReader) cpuset(mask string) (CPUSet, error) {
	if r.objects++; r.objects > maxObjects {
		return CPUSet{}, fmt.Errorf("there are more objects than the limit of %d", maxObjects)
	}
	return parseCPUMask(mask)
}

func (r *xmlReader) object(element *xmlElement, attrs attributes) error {
	if !element.inObject {
		element.inObject = true
		for _, name := range []string{"cpuset", "online_cpuset", "allowed_cpuset"} {
			if mask := attrs.get(name); mask != "" {
				bound, err := r.cpuset(mask)
				if err != nil {
					return err
				}
				r.bounds = append(r.bounds, bound)
			}
		}
	}
	mask := attrs.get("cpuset")
	element.cpuset = cmp.Or(mask, element.cpuset)

	var lists []*[]CPUSet
	switch kind := strings.ToLower(attrs.get("type")); kind {
	case "pu":
		if lists = append(lists, &r.pus); !element.inCore {
			lists = append(lists, &r.cores)
		}
		if index, err := strconv.ParseUint(attrs.get("os_index"), 10, 31); err == nil && index >= MaxCPUs {
			return fmt.Errorf("CPU %d is past the limit: CPU numbers must be below %d", index, MaxCPUs)
		}
	case "core":
		lists, element.inCore = append(lists, &r.cores), true
	case "package", "socket":
		lists = append(lists, &r.sockets)
	case "l3cache", "l2cache", "cache":
		const instructions = "2"
		switch depth := attrs.get("depth"); {
		case attrs.get("cache_type") == instructions:
		case kind == "l3cache" || depth == "3":
			lists = append(lists, &r.l3)
		case kind == "l2cache" || depth == "2":
			lists = append(lists, &r.l2)
		}
	case "numanode", "node":
		return r.numaNode(element, attrs)
	case "pcidev":
		return r.pciDevice(element, attrs)
	case "osdev":
		r.osDevice(element, attrs)
	}
	if len(lists) == 0 {
		return nil
	}
	if mask == "" {
		return fmt.Errorf("this %s has no cpuset", attrs.get("type"))
	}
	cpus, err := r.cpuset(mask)
	for _, list := range lists {
		*list = append(*list, cpus)
	}
	return err
}

func (r *xmlReader) numaNode(element *xmlElement, attrs attributes) error {
	cpus, err := r.cpuset(element.cpuset)
	id, idErr := strconv.Atoi(attrs.get("os_index"))
	if idErr != nil || id < 0 || id >= MaxCPUs {
		id = len(r.numa) % MaxCPUs
	}
	r.numa, element.numa = append(r.numa, numaNode{id, cpus, isSpecialMemory(attrs.get("subtype"))}), true
	return err
}

func isSpecialMemory(subtype string) bool { return subtype != "" && subtype != "DRAM" }

func (r *xmlReader) info(of xmlElement, name, value string) error {
	switch {
	case of.kind != nil:
		of.kind.infos[name] = value
	case of.device != nil:
		return of.device.info(of.osDevice, name, value)
	case of.numa && name == "Type": // the subtype, in 1.x
		r.numa[len(r.numa)-1].special = isSpecialMemory(value)
	case name == "CPUModel":
		r.model = cmp.Or(r.model, value)
	}
	return nil
}

func (r *xmlReader) finish(end string) (*Node, error) {
	if r.version == 0 {
		return nil, fmt.Errorf("%s: the XML ends before any <topology>; the file is truncated, so export it again", end)
	}
	if r.allowed = (CPUSet{}).Union(r.pus...); r.allowed.IsEmpty() {
		return nil, errors.New(`it has no <object type="PU">; export it with ` + "`lstopo FILE.xml`")
	}
	for _, bound := range r.bounds {
		r.allowed = r.allowed.Intersect(bound)
	}
	r.efficiency = efficiencyCPUs(r.kinds)
	listed := map[string]bool{}
	for _, device := range r.devices {
		if _, isGPU := device.id.gpuVendor(); !isGPU || !listed[device.address] {
			device.addTo(&r.survey)
		}
		listed[device.address] = true
	}
	dropSharedUUIDs(r.gpus)
	if len(r.gpus) > maxDevices || len(r.nics) > maxDevices {
		return nil, fmt.Errorf("it lists more GPUs or NICs than the limit of %d", maxDevices)
	}
	numberGPUs(r.gpus)
	return r.node()
}

// cpuKind is a <cpukind>: CPUs that hwloc found alike, and what it knows of them.
type cpuKind struct {
	cpus  CPUSet
	infos map[string]string
}

// rankKey holds, among a kind's infos, the rank that the operating system gave it.
const rankKey = "forced_efficiency"

// efficiencyCPUs goes by the best evidence at hand. A rank comes last: on
// Linux it also tells favoured cores from their equals.
func efficiencyCPUs(kinds []*cpuKind) CPUSet {
	var slow []CPUSet
	for _, kind := range kinds {
		if coreType := kind.infos["CoreType"]; coreType == "IntelAtom" || coreType == "IntelLowPower" {
			slow = append(slow, kind.cpus)
		}
	}
	if len(slow) > 0 {
		return CPUSet{}.Union(slow...)
	}
	ratings := func(key string) []rated {
		var all []rated
		for _, kind := range kinds {
			speed, err := strconv.Atoi(kind.infos[key])
			if err != nil || speed < 0 {
				return nil
			}
			all = append(all, rated{kind.cpus, speed})
		}
		return all
	}
	capacity, frequency := ratings("LinuxCapacity"), ratings("FrequencyMaxMHz")
	if capacity != nil || frequency != nil {
		return cmp.Or(slowCPUs(capacity), slowCPUs(frequency))
	}
	return slowCPUs(ratings(rankKey))
}
