package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/golaunch/golaunch/internal/testenv"
)

func TestCLI(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(root, "testdata/cli"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv("TOPOLOGIES", filepath.Join(root, "testdata/topologies"))
			env.Setenv("NEWLINE", "\n")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"refuse": refuse, "plan": printVariables},
	})
}

// refuse PATTERN ARGS... expects exit code 2 and one matching line.
func refuse(ts *testscript.TestScript, _ bool, args []string) {
	failure, _ := errors.AsType[*exec.ExitError](ts.Exec("golaunch", args[1:]...))
	stderr := ts.ReadFile("stderr")
	if failure == nil || failure.ExitCode() != 2 || ts.ReadFile("stdout") != "" || strings.Count(stderr, "\n") != 1 || !regexp.MustCompile(args[0]).MatchString(stderr) {
		ts.Fatalf("want exit code 2 and one line that matches %s; got %v", args[0], failure)
	}
}

// plan ARGS... prints a dry run's variables, each on a line after its locale.
func printVariables(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("golaunch", append([]string{"--dry-run", "--format", "json"}, args...)...))
	var p plan
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &p))
	fmt.Fprint(ts.Stderr(), ts.ReadFile("stderr"))
	for id, locale := range p.Locales {
		for _, key := range slices.Sorted(maps.Keys(locale.Env)) {
			fmt.Fprintf(ts.Stdout(), "%d %s=%s\n", id, key, locale.Env[key])
		}
		for _, key := range locale.Unset {
			fmt.Fprintf(ts.Stdout(), "%d unset %s\n", id, key)
		}
	}
}

func TestCompletions(t *testing.T) {
	for shell, c := range map[string]struct{ script, want string }{
		"bash": {`. <(golaunch --completion bash)
			try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _golaunch; echo "${COMPREPLY[*]}"; }
			try golaunch -nl 2 --dry; try golaunch --core-kind e; try golaunch ./app --dry`, "--dry-run\nefficiency\n\n"},
		"fish": {`golaunch --completion fish | source; complete -C 'golaunch --dry' | cut -f1; complete -C 'golaunch --core-kind e' | cut -f1`, "--dry-run\nefficiency\n"},
	} {
		t.Run(shell, func(t *testing.T) {
			testenv.Need(t, shell)
			if got := here.newJob(t).command(shell, "-c", c.script).succeed(); got != c.want {
				t.Errorf("completed to %q, want %q", got, c.want)
			}
		})
	}
	t.Run("zsh", func(t *testing.T) {
		testenv.Need(t, "zsh")
		j := here.newJob(t)
		j.file(".zshrc", "autoload -U compinit; compinit -u; . <(golaunch --completion zsh); PS1='ready> '\n")
		keyboard := onTerminal(j.command("zsh", "-di"))
		j.untilShown("ready> ")
		fmt.Fprint(keyboard, "golaunch --vers\t\n")
		j.untilShown("(go1.")
		fmt.Fprint(keyboard, "exit\n")
		j.wait()
	})
}

var flagPattern = regexp.MustCompile(`--[a-zA-Z][-a-zA-Z]+`)

func TestEveryFlagIsInTheManPageAndTheReference(t *testing.T) {
	testenv.Need(t, "man")
	manual := here.newJob(t).command("sh", "-c", "golaunch --man | MANWIDTH=200 LC_ALL=C man --warnings -l -").expect(0).stdout.String()
	reference := string(must(os.ReadFile(filepath.Join(root, "docs/command.md")))(t))
	for _, flag := range flagPattern.FindAllString(here.newJob(t).launch("--help=all").succeed(), -1) {
		if !strings.Contains(manual, flag) || !strings.Contains(reference, "`"+flag) {
			t.Errorf("%s is missing from the man page or from docs/command.md", flag)
		}
	}
}

func TestBenchmarksRun(t *testing.T) {
	out := here.newJob(t).command(bin+"/golaunch-bench", "launch", "--locales", "3", "--runs", "1", "--only", "golaunch,bare").succeed()
	if !regexp.MustCompile(`3 +golaunch +[0-9.]+ +0 +1.00 x golaunch\n +3 +bare +[0-9.]+ +0 `).MatchString(out) {
		t.Errorf("launch printed:\n%s", out)
	}
	out = here.newJob(t).command(bin+"/golaunch-bench", "output", "--megabytes", "1", "--runs", "1", "--only", "bare").succeed()
	if !regexp.MustCompile(`unlabelled +bare +[0-9]+ +0 `).MatchString(out) {
		t.Errorf("output printed:\n%s", out)
	}
	out = here.newJob(t).command(bin+"/golaunch-bench", "tasks", "--rate-tasks", "20", "--busy-tasks", "1", "--tasks", "50", "--runs", "1", "--only", "golaunch,xargs").succeed()
	if !regexp.MustCompile(`(?s)xargs +\d+ +\d+ +0 .*% in a task by the log.*50 tasks in .*tenth:( \d+){10}\n`).MatchString(out) {
		t.Errorf("tasks printed:\n%s", out)
	}
}
