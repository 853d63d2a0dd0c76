package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, path := range append(must(filepath.Glob(root+"/docs/*.md"))(t), root+"/README.md") {
		texts[path] = string(must(os.ReadFile(path))(t))
	}
	return texts
}

// TestDocsShowRealOutput runs each "$ command" of each console block in the
// repository's root. A last line of "..." stands for the rest of the output.
func TestDocsShowRealOutput(t *testing.T) {
	ran := 0
	for path, text := range pages(t) {
		for _, block := range regexp.MustCompile("(?s)```console\n\\$ (.*?)```").FindAllStringSubmatch(text, -1) {
			for example := range strings.SplitSeq(strings.ReplaceAll(block[1], "\n$ ", "\n\x00"), "\x00") {
				command, want, _ := strings.Cut(example, "\n")
				j := here.newJob(t).command("sh", "-c", command)
				j.cmd.Dir, j.cmd.Stderr = root, &j.stdout
				j.wait()
				got := j.stdout.String()
				if start, cut := strings.CutSuffix(want, "...\n"); cut && strings.HasPrefix(got, start) {
					got = want
				}
				if ran++; got != want {
					t.Errorf("%s: $ %s\n%s", filepath.Base(path), command, cmp.Diff(want, got))
				}
			}
		}
	}
	if ran == 0 {
		t.Error("the docs have no examples")
	}
}

// TestDocsCommandsParse covers the commands that need nodes or programs that
// are not here: their flags must at least be accepted.
func TestDocsCommandsParse(t *testing.T) {
	command := regexp.MustCompile(`(?m)(?:^|^(?:srun|mpirun|mpiexec).* |\| ` + "`" + `)(?:bin/)?golaunch (-[^|>#\n` + "`" + `]*)`)
	for path, text := range pages(t) {
		for _, match := range command.FindAllStringSubmatch(text, -1) {
			j := here.newJob(t).command("sh", "-c", "golaunch --version "+match[1])
			if j.wait() != 0 {
				t.Errorf("%s: golaunch %s: %s", filepath.Base(path), match[1], &j.stderr)
			}
		}
	}
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for path, text := range all {
		for _, link := range regexp.MustCompile(`\]\(([-./\w]+)(?:#[-\w]+)?\)`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", filepath.Base(path), err)
			}
		}
		if name := strings.TrimPrefix(path, root+"/"); name != "README.md" && !strings.Contains(all[root+"/README.md"], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}
