package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestExamplesAcrossLocales(t *testing.T) {
	programs := map[string][]string{"heat": {"-rounds", "5"}, "samplesort": {"-keys", "20000"}, "queue": nil, "random": {"-updates", "300"}}
	for name, args := range programs {
		programs[name] = append([]string{buildOnce(name, "1", "./examples/"+name)(t)}, args...)
	}
	centre := regexp.MustCompile(`centre \S+`)
	alone := centre.FindString(here.newJob(t).command(programs["heat"]...).succeed())
	runAll := func(t *testing.T, b bed, env []string) {
		for name, program := range programs {
			out := b.newJob(t).launch(slices.Concat([]string{"-q", "-nl", "4", "env"}, env, program)...).succeed()
			if strings.Count(out, "result ok") != 1 || name == "heat" && centre.FindString(out) != alone {
				t.Errorf("%s printed %q, and heat alone %q", name, out, alone)
			}
		}
	}
	t.Run("one node", func(t *testing.T) { runAll(t, here, nil) })
	t.Run("two nodes", func(t *testing.T) { runAll(t, overSSH(newCluster(t), "n[1-2]"), ucxSettings(t, "eth0")) })
}

// TestTheRuntimePagesProgram follows the page's first steps, in a module of its own.
func TestTheRuntimePagesProgram(t *testing.T) {
	page := string(must(os.ReadFile(root + "/docs/runtime.md"))(t))
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)[1]
	}
	j := here.newJob(t)
	j.file("main.go", block("go"))
	j.command("sh", "-ec", strings.ReplaceAll(block("sh"), "/path/to/golaunch", root))
	j.cmd.Env = append(os.Environ(), j.cmd.Env[0])
	j.patience *= 4
	if out := j.succeed(); out != block("text") {
		t.Errorf("it printed %q", out)
	}
}
