package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestExamplesAcrossLocales(t *testing.T) {
	programs := map[string][]string{"heat": {"-rounds", "5"}, "samplesort": {"-keys", "20000"}, "queue": nil}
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

var (
	mgExample     = buildOnce("mg", "1", "./examples/mg")
	bfsExample    = buildOnce("bfs", "1", "./examples/bfs")
	randomExample = buildOnce("random", "1", "./examples/random")
)

// Each checks itself. The graph and mg's solution must also be the same on any number of locales.
func TestDataParallelExamples(t *testing.T) {
	var first string
	run := func(t *testing.T, b bed, env []string, locales string) {
		j := b.newJob(t)
		for _, program := range [][]string{{mgExample(t), "-checkpoint", "."}, {bfsExample(t), "-scale", "12"}, {randomExample(t), "-updates", "70000"}} {
			j.launch(slices.Concat([]string{"-q", "-nl", locales, "env"}, env, program)...).succeed()
		}
		out, solution := j.stdout.String(), must(os.ReadFile(j.dir+"/side32-cycle4.npy"))(t)
		result := fmt.Sprintf("%s, solution %x", regexp.MustCompile(`\d+ of 4096 vertices in \d+ levels`).FindString(out), sha256.Sum256(solution))
		if first = cmp.Or(first, result); result != first || strings.Count(out, "result ok") != 3 {
			t.Errorf("%s locales give %s, and one %s:\n%s", locales, result, first, out)
		}
	}
	t.Run("one node", func(t *testing.T) {
		for _, locales := range []string{"1", "2", "5", "8"} {
			run(t, here, nil, locales)
		}
	})
	t.Run("three nodes", func(t *testing.T) {
		head := newCluster(t)
		run(t, overSSH(head, "n[1-2]"), ucxSettings(t, "eth0"), "2")
		run(t, overSSH(head, "n[1-3]"), ucxSettings(t, "eth0"), "5")
		run(t, overSSH(head, "n[1-3]"), ucxSettings(t, "eth0"), "8")
	})
}

// Class A is long enough to be killed in the middle.
func TestMgResumesOnOtherLocalesAfterAKill(t *testing.T) {
	killed := here.newJob(t).launch("-q", "-nl", "2", mgExample(t), "-class", "A", "-checkpoint", ".").start()
	killed.untilFiles("side256-cycle*.npy", 1)
	killed.signal(launcherRole, syscall.SIGKILL).wait()
	killed.untilGone()
	resumed := here.newJob(t).launch("-q", "-nl", "5", mgExample(t), "-class", "A", "-checkpoint", killed.dir)
	resumed.patience *= 4
	expectMatch(t, resumed.succeed(), `from cycle [123] to 4 .* norm 2\.433365309\d+e-06, result ok`)
}

// TestTheRuntimePagesProgram follows the page's first steps, in a module of its own.
func TestTheRuntimePagesProgram(t *testing.T) {
	page := string(must(os.ReadFile(root + "/docs/runtime.md"))(t))
	block := func(language string, number int) string {
		return regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1)[number][1]
	}
	j := here.newJob(t)
	j.file("main.go", block("go", 0))
	j.file("main_test.go", block("go", 1))
	j.command("sh", "-ec", strings.ReplaceAll(block("sh", 0), "/path/to/golaunch", root))
	j.cmd.Env = append(os.Environ(), j.cmd.Env[0])
	j.patience *= 4
	if out := j.succeed(); out != block("text", 0) {
		t.Errorf("it printed %q", out)
	}
}
