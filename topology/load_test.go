package topology

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.Replace(text, "UTF-8", "UTF-16", 1))
			return encoded
		}
	}
	everyLine := func(end string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, "\n", end) }
	}
	for name, comments := range map[string][]string{
		"small-v2.xml": {"<!-- a <note> -->"},
		"format1.json": {`# a "note`, "// [note", "/* two\nlines */"},
	} {
		changes := map[string]func(string) string{
			"CRLF": everyLine("\r\n"), "CR": everyLine("\r"), "trailing spaces": everyLine(" \t\n"), "blank lines": everyLine("\n\n"),
			"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
			"BOM":     func(text string) string { return "\ufeff" + text },
			"heading": func(text string) string { return "\n# login node\n\n" + text },
		}
		for _, comment := range comments {
			changes[comment] = func(text string) string { return comment + "\n" + everyLine(" "+comment+"\n")(text) }
		}
		for how, change := range changes {
			same(t, name+" with "+how, mustLoad(t, fileWith(t, change(sample(t, name)))), mustLoad(t, samples+name))
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, name := range []string{"small-v2.xml", "format1.json"} {
		text := strings.TrimSpace(sample(t, name))
		for size := 1; size < len(text); size += 7 {
			_, _, err := parseFile([]byte(text[:size]))
			refused(t, err, "line ", "truncated")
		}
	}
}

func TestBadFiles(t *testing.T) {
	const oneCore = `{"format": 1, "cores": [{"cpus": "0"}], `
	for text, want := range map[string]string{
		" \n":                            "empty",
		"\nnode01 slots=4\n":             `line 2, column 1: "node01 slots=4" starts neither`,
		"BZh91AY&SY\x00\xff":             "unpacked",
		"<html>\n</html>":                "line 1, column 1: <html> is not hwloc's",
		"<topology>\n<a></b></topology>": "line 2: bad XML",
		"<topology/>":                    `no <object type="PU">`,
		"<topology/><topology/>":         "second <topology>",
		`<topology version="4.0"/>`:      `version "4.0"`,
		"<topology>\n <object type='PU' cpuset='zz'/></topology>":                         `line 2, column 2: "zz" is not a hexadecimal`,
		"<topology><object type='PU'/></topology>":                                        "PU has no cpuset",
		"<topology><object type='PU' cpuset='0x1' allowed_cpuset='0x2'/></topology>":      "no online, allowed CPU",
		"<topology><object type='PCIDev' pci_busid='0:0:0.0' pci_type='x'/></topology>":   "pci_type",
		`{"name": "package.json"}`:                                                        `no "format"`,
		`{"format": 2, "cores": {}}`:                                                      "format is 2",
		`{"format": 1, "locales": []}`:                                                    "not --dry-run",
		"{\"format\": 1,\n \"cores\": [}":                                                 "line 2, column 12",
		"{\"format\": 1,\n \"cores\": [{\"cpus\": 0}]}":                                   `line 2, column 21: "cores.cpus" must be a string`,
		`{"format": 1, "cores": [{}]}`:                                                    `cores[0]: it has no "cpus"`,
		`{"format": 1, "cores": [{"cpus": "0-1"}, {"cpus": "1"}]}`:                        "cores[1]: CPU 1 is also in cores[0]",
		`{"format": 1, "cores": [{"cpus": "0", "kind": "big"}]}`:                          `"kind" is "big"`,
		`{"format": 1, "cores": [{"cpus": "0", "numa": -2}]}`:                             `"numa"`,
		oneCore + `"gpus": [{"pci": "gpu0", "vendor": "amd"}]}`:                           `gpus[0]: "gpu0" is not a PCI address`,
		oneCore + `"gpus": [{"pci": "01:00.0", "vendor": "acme"}]}`:                       `"vendor" is "acme"`,
		oneCore + `"gpus": [{"pci": "01:00.0", "vendor": "amd", "uuid": "GPU-1,GPU-2"}]}`: "not a GPU's UUID",
		oneCore + `"nics": [{"pci": "01:00.0", "cpus": "x"}]}`:                            "nics[0]: CPU list",
	} {
		path := fileWith(t, text)
		_, _, err := Load(path)
		refused(t, err, path, want)
	}
	_, _, err := Load("8core.xml")
	refused(t, err, "8core.xml", "no such file")
	_, _, err = Load(t.TempDir())
	refused(t, err, "holds sys/")
}

func TestLimits(t *testing.T) {
	nested := func(levels int) string {
		return "<topology>" + strings.Repeat("<object type='Group'>", levels-1) + "<object type='PU' cpuset='0x1'/>" +
			strings.Repeat("</object>", levels-1) + "</topology>"
	}
	same(t, "64 levels", outline(mustLoad(t, fileWith(t, nested(64)))), "0/0/0/-1")
	same(t, "the most CPUs", len(mustLoad(t, "pack:16 core:1024 pu:1").Cores), MaxCPUs)
	for source, want := range map[string]string{
		fileWith(t, "<topology "+strings.Repeat(`a="" `, 3e5)): "1 MiB",
		"/dev/zero":             "64 MiB",
		fileWith(t, nested(65)): "64 levels",
		fileWith(t, `{"a":`+strings.Repeat("[", 1e5)):                                              "64 levels",
		fileWith(t, `{"cores":[`+strings.Repeat("{},", 1e5)):                                       "65536 entries",
		fileWith(t, `{"format": 1, "cores": [{"cpus": "0-5000000"}]}`):                             "16384",
		fileWith(t, "<topology><object type='PU' os_index='16384' cpuset='0x1'/></topology>"):      "16384",
		fileWith(t, "<topology>"+strings.Repeat("<object type='Core' cpuset='1'/>", maxObjects+1)): "more objects",
		"pack:1000 numa:1000 core:1000 pu:1000":                                                    "16384",
		"core:99999999999999999999999":                                                             "16384",
		strings.Repeat("group:1 ", 1e5):                                                            "limit of 64",
		"pack:8192" + strings.Repeat(" [numa]", 3):                                                 "NUMA nodes",
	} {
		_, _, err := Load(source)
		refused(t, err, want)
	}
}

// roundTrip fails unless a node that a reader accepted can be saved and read back.
func roundTrip(t *testing.T, node *Node, err error) {
	t.Helper()
	if err != nil {
		refused(t, err)
		return
	}
	saved, err := json.Marshal(node)
	if err != nil {
		t.Fatal(err)
	}
	var back Node
	if err := json.Unmarshal(saved, &back); err != nil {
		t.Fatalf("%v in %s", err, saved)
	}
	if again, _ := json.Marshal(&back); string(again) != string(saved) {
		t.Errorf("saved as %s, then as %s", saved, again)
	}
}

func FuzzFile(f *testing.F) {
	for _, name := range []string{"small-v1.xml", "small-v3.xml", "format1.json"} {
		f.Add([]byte(sample(f, name)))
	}
	f.Add([]byte(`<topology><object type="PU" cpuset="0xf...f,0x1" allowed_cpuset="3"/><cpukind cpuset="1" forced_efficiency="0"/></topology>`))
	f.Add([]byte(`/**/{"format":1,"cores":[{"cpus":"0"}],"gpus":[{"pci":"1:0.0","vendor":"AMD"}]} # end`))
	f.Fuzz(func(t *testing.T, text []byte) {
		node, _, err := parseFile(text)
		roundTrip(t, node, err)
	})
}

func FuzzSynthetic(f *testing.F) {
	for _, seed := range []string{
		"pack:2 numa:2 core:8 pu:2", "2 [numa] 2 2", "(memory=1GB) die:2 [numa(indexes=3,1)] l2:2(size=1) pu:2(indexes=l2:pu)",
		"core:2 pu:2(indexes=2*2:1*2)", "numa:2(indexes=pu) pu:2", "pu:2(indexes=0*0)",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, description string) {
		node, err := parseSynthetic(description)
		roundTrip(t, node, err)
	})
}

func FuzzCPUSet(f *testing.F) {
	for _, seed := range []string{"0-3,8", "0-5000000", "7-16383", "0x1,,0xf", "0xf...f,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (CPUSet, error){ParseCPUSet, parseCPUMask} {
			if set, err := parse(text); err != nil {
				refused(t, err)
			} else if cpus(set.String()) != set {
				t.Errorf("%q changes when written as %q", text, set)
			}
		}
	})
}
