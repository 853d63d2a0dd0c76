package dryrun

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata/plans")

const testdata = "../../../../testdata/"

func load(t testing.TB, source string) *topology.Node {
	t.Helper()
	if strings.Contains(source, ".") {
		source = testdata + "topologies/" + source
	}
	node, _, err := topology.Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func job(t testing.TB, source, nl string, r partition.Request) Job {
	t.Helper()
	var err error
	if r.Shape, err = partition.ParseShape(nl); err != nil {
		t.Fatal(err)
	}
	count, err := r.Nodes(0)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := partition.Make(r, 0, slices.Repeat([]*topology.Node{load(t, source)}, count))
	if err != nil {
		t.Fatal(err)
	}
	j := Job{Plan: plan, Warnings: plan.Warnings, Env: func(node, local int) map[string]string {
		return map[string]string{"GOLAUNCH_LOCALE_ID": strconv.Itoa(plan.Nodes[node].IDs[local])}
	}}
	for i := range count {
		j.Hosts = append(j.Hosts, fmt.Sprintf("n%d", i+1))
	}
	return j
}

func planText(t *testing.T, s Style, j Job) string {
	t.Helper()
	var out strings.Builder
	if err := Plan(&out, s, j); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func topologyText(t *testing.T, s Style, nodes ...*topology.Node) string {
	t.Helper()
	var out strings.Builder
	if err := Topology(&out, s, []string{"a", "b", "c"}[:len(nodes)], nodes); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := testdata + "plans/" + name
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is right, run go test ./launcher/internal/report -update\n%s", name, diff)
	}
}

func TestGoldenPlans(t *testing.T) {
	const smt = "pack:2 numa:2 l3:1 core:8 pu:2(indexes=core)"
	type request = partition.Request
	for _, test := range []struct {
		name, source, nl string
		request          request
		shows            string
	}{
		{"two-socket-smt", smt, "6", request{}, "threads stay with their core, and no locale straddles a socket"},
		{"eight-gpus", "eight-gpus.json", "8", request{}, "each locale gets the GPU on its NUMA domain, whatever the PCI order"},
		{"eight-gpus-shared", "eight-gpus.json", "12", request{}, "fewer GPUs than locales: all get one"},
		{"eight-gpus-by-nic", "eight-gpus.json", "1xnic", request{}, "the NIC is chosen first, and the management port is left out"},
		{"some-gpus", "some-gpus.json", "5", request{}, "GPUs on two of four NUMA domains"},
		{"some-gpus-by-gpu", "some-gpus.json", "1xgpu", request{}, "two GPUs on one domain set everyone's share of cores"},
		{"mig", "format1.json", "4", request{}, "MIG instances are GPUs of their own"},
		{"hybrid", "hybrid.json", "3", request{}, "efficiency cores are left out by default"},
		{"hybrid-all", "hybrid.json", "2", request{CoreKind: partition.AllCores}, "--core-kind all counts both kinds alike"},
		{"uneven", "uneven.json", "3", request{}, "an uneven cpuset: only one locale needs both sockets"},
		{"remainder", smt, "14", request{PerNode: new(4)}, "the last node is cut like the others, and full nodes fold"},
		{"oversubscribed", "some-gpus.json", "3", request{Oversubscribe: true}, "every locale gets all CPUs and GPUs"},
		{"lumi", "lumi-style.json", "8", request{ReserveCores: 8, SMT: partition.SMTOff}, "the first core of each cache is reserved, and one thread of each core is used"},
		{"aurora", "aurora-style.json", "1xgpu", request{ReserveCores: 2, CoresPerLocale: 8}, "each of 12 locales gets a tile and 8 cores near it"},
		{"aurora-cards", "aurora-style.json", "1xgpu", request{GPUsPerLocale: new(2)}, "two tiles each make a whole card"},
		{"threads-cyclic", "pack:2 core:2 pu:2", "2x3", request{SMT: partition.SMTSplit, Order: partition.CyclicOrder}, "threads count as cores, and the nodes take turns"},
	} {
		j := job(t, test.source, test.nl, test.request)
		text := fmt.Sprintf("# -nl %s on %s: %s\n", test.nl, test.source, test.shows)
		for _, warning := range j.Warnings {
			text += "# warning: " + warning + "\n"
		}
		golden(t, test.name+".txt", text+planText(t, Style{}, j))
	}
}

func TestGoldenForms(t *testing.T) {
	j := job(t, "small-v2.xml", "3", partition.Request{PerNode: new(2)})
	j.Env = func(int, int) map[string]string { return map[string]string{"ODD": "a \"b\"\n\x1b[0m"} }
	j.Unset = func(_, local int) []string { return []string{"HIP_VISIBLE_DEVICES"}[:local] }
	j.Commands = []string{"ssh n1 'cd /tmp && golaunch'"}
	golden(t, "forms.txt", planText(t, Style{}, j))
	golden(t, "forms.json", planText(t, Style{Format: JSON}, j))
	golden(t, "show-topology.txt", topologyText(t, Style{}, load(t, "format1.json"), load(t, "pack:2 l3:2 core:2"), load(t, "format1.json")))
}

func TestPlanJSONHasNoNull(t *testing.T) {
	j := job(t, "core:2", "2x2", partition.Request{})
	j.Env = func(int, int) map[string]string { return nil }
	if text := planText(t, Style{Format: JSON}, j); !json.Valid([]byte(text)) || strings.Contains(text, "null") {
		t.Errorf("want valid JSON without null, got %s", text)
	}
}

func TestTopologyJSONIsASavedTopology(t *testing.T) {
	first, second := load(t, "format1.json"), load(t, "hybrid.json")
	for _, nodes := range [][]*topology.Node{{first}, {first, second, second}} {
		text := []byte(topologyText(t, Style{Format: JSON}, nodes...))
		var saved topology.Node
		var several struct{ Nodes []*topology.Node }
		if err := errors.Join(json.Unmarshal(text, &saved), json.Unmarshal(text, &several)); err != nil {
			t.Fatal(err)
		}
		if !cmp.Equal(&saved, first) || len(nodes) > 1 && !cmp.Equal(several.Nodes, nodes) {
			t.Errorf("%d nodes do not read back from %s", len(nodes), text)
		}
	}
}

func TestNodesFoldDespiteTheirUUIDs(t *testing.T) {
	other := load(t, "eight-gpus.json")
	other.GPUs[0].UUID = "GPU-other"
	if text := topologyText(t, Style{}, load(t, "eight-gpus.json"), other); !strings.HasPrefix(text, "nodes 0-1 (a, b)") {
		t.Errorf("the nodes are not folded:\n%s", text)
	}
}

func TestTextFitsThePageInAnyColour(t *testing.T) {
	escape := regexp.MustCompile("\x1b\\[[0-9]+m")
	check := func(what string, text func(Style) string) {
		plain, coloured := text(Style{}), text(Style{Colour: true})
		if plain == coloured || escape.ReplaceAllString(coloured, "") != plain {
			t.Errorf("%s: colour should add escapes, and nothing else", what)
		}
		for line := range strings.Lines(plain) {
			if len(line) > pageWidth+1 {
				t.Errorf("%s: a line has %d columns: %s", what, len(line)-1, line)
			}
		}
	}
	check("topology", func(s Style) string { return topologyText(t, s, load(t, "eight-gpus.json")) })
	for count := 1; count <= 130; count++ {
		j := job(t, "eight-gpus.json", strconv.Itoa(count), partition.Request{})
		check(fmt.Sprint("-nl ", count), func(s Style) string { return planText(t, s, j) })
	}
	j := job(t, "eight-gpus.json", "1048575", partition.Request{PerNode: new(128)})
	check("the largest job", func(s Style) string { return planText(t, s, j) })
}

func TestWriteErrorsAreReported(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	for _, format := range []Format{Text, JSON} {
		j := job(t, "core:2", "2", partition.Request{})
		for _, err := range []error{Plan(writer, Style{Format: format}, j), Topology(writer, Style{Format: format}, j.Hosts, []*topology.Node{load(t, "core:2")})} {
			if !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("format %d: got %v", format, err)
			}
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		j := job(b, "eight-gpus.json", fmt.Sprint(nodes, "x8"), partition.Request{})
		for format, name := range []string{Text: "text", JSON: "json"} {
			b.Run(fmt.Sprintf("%s/nodes=%d", name, nodes), func(b *testing.B) {
				for b.Loop() {
					if err := Plan(io.Discard, Style{Format: Format(format)}, j); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
