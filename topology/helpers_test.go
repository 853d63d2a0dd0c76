package topology

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const samples = "../testdata/topologies/"

func cpus(list string) CPUSet {
	set, err := ParseCPUSet(list)
	if err != nil {
		panic(err)
	}
	return set
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(samples + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustLoad(t testing.TB, source string) *Node {
	t.Helper()
	node, _, err := Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return node
}

// files is a tree of folders, by each file's path and text.
type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range f {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func fileWith(t testing.TB, text string) string {
	t.Helper()
	return filepath.Join(files{"node": text}.write(t), "node")
}

// outline writes each core as CPUS/SOCKET/NUMA/LLC, and an e after an efficiency core.
func outline(node *Node) string {
	var cores []string
	for _, c := range node.Cores {
		cores = append(cores, fmt.Sprintf("%s/%d/%d/%d%s", c.CPUs, c.Socket, c.NUMA, c.LLC, map[Kind]string{Efficiency: "e"}[c.Kind]))
	}
	return strings.Join(cores, " ")
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t testing.TB, err error, wants ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", wants)
	}
	if strings.ContainsAny(err.Error(), "\r\n") || len(err.Error()) > 600 {
		t.Errorf("the error is not one short line: %q", err)
	}
	for _, want := range wants {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("error %q lacks %q", err, want)
		}
	}
}

func environment(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, pair := range pairs {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}
