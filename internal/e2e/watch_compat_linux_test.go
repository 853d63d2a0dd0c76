//go:build compat

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestCompatWatchPyTorchSurvivesTwoCrashes(t *testing.T) {
	t.Setenv("PATH", installed(t, "ml")+"/bin:"+os.Getenv("PATH"))
	train := func(t *testing.T, b bed, crashes ...string) *job {
		j := b.newJob(t)
		j.patience *= 4
		j.launch(append([]string{"--torch", "-nl", "2", "--max-restarts", "2", filepath.Join(root, "testdata/watch/resume.py"), j.dir + "/checkpoint"}, crashes...)...)
		if b.name == here.name {
			j.cmd.Env = append(j.cmd.Env, "GLOO_SOCKET_IFNAME=lo")
		}
		j.succeed()
		return j
	}
	printed := func(j *job) string { return regexp.MustCompile(`\[Gloo\].*\n`).ReplaceAllString(j.stdout.String(), "") }
	_, weights, _ := strings.Cut(printed(train(t, here)), "\n")
	inEveryBed(t, func(t *testing.T, b bed) {
		j := train(t, b, "12", "23")
		if got, want := printed(j), "from step 0\nfrom step 10\nfrom step 20\n"+weights; got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
		expectMatch(t, j.stderr.String(), `(?s)RuntimeError: an injected fault.*restart 1 of 2.*restart 2 of 2`)
	})
}

func TestCompatWatchPySpyNamesTheLine(t *testing.T) {
	t.Setenv("PATH", installed(t, "py-spy")+"/bin:"+installed(t, "ml")+"/bin:"+os.Getenv("PATH"))
	j := here.newJob(t)
	j.file("stuck.py", `import os, threading, time
def load():
    time.sleep(600)
def step():
    threading.Event().wait()
threading.Thread(target=load, daemon=True).start()
load() if os.environ["GOLAUNCH_LOCALE_ID"] == "2" else step()
`)
	j.launch("-q", "-nl", "4", "--hang-timeout", "3", "--stacks", "python3", "stuck.py").wait()
	expectMatch(t, j.stderr.String(), `locales 0-3: <module> \(stuck.py:7\)\n  locale 2: load \(stuck.py:3\)\n  locales 0-1,3: step \(stuck.py:5\) > wait`)
}
