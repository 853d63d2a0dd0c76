package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestArraysNameAnOwnerThatDies(t *testing.T) {
	run := func(t *testing.T, b talkBed) {
		expectPassed(b.job(t, []string{"--keep-going"}, "killed-owner"), 128+int(syscall.SIGKILL), b.locales-1)
	}
	t.Run("one node", func(t *testing.T) { run(t, oneNode(4)) })
	t.Run("over UCX", func(t *testing.T) { run(t, oneNode(4).with(ucxSettings(t, "lo")...).with("TALK_NODES=0,0,1,2")) })
}

// expectOutcomes waits for a job of two locales, and counts its lines with a phrase.
func expectOutcomes(j *job, phrase string, want int) {
	j.t.Helper()
	if expectPassed(j, 0, 2); strings.Count(j.stdout.String(), phrase) != want {
		j.t.Errorf("want %q %d times in:\n%s", phrase, want, &j.stdout)
	}
}

func TestArraysKeepWithinMemoryCgroups(t *testing.T) {
	first, second := memoryCgroup(t, "150M"), memoryCgroup(t, "150M")
	sized := func(mebibytes string, cgroups ...string) *job {
		const script = `program=$0; shift $GOLAUNCH_LOCALE_ID; echo $$ > $1; exec $program sized`
		return here.newJob(t).launch("-q", "-nl", "2", "env", "TALK_MIB="+mebibytes, "sh", "-c", script, pureGoTalk(t), cgroups[0], cgroups[1])
	}
	expectOutcomes(sized("200", first, first), "memory cgroup", 6) // though each block alone would fit
	expectOutcomes(sized("200", first, second), "outcome: <nil>", 6)
	expectOutcomes(sized("400", first, second), "memory cgroup", 6)
}

func TestASaveThatFailsLeavesTheOldFile(t *testing.T) {
	t.Run("the disk is full", func(t *testing.T) {
		needNamespaces(t)
		j := here.newJob(t).command("unshare", "--mount", "sh", "-ec",
			`mkdir small; mount -t tmpfs -o size=6m tmpfs small; cd small; golaunch -q -nl 2 "$0" saving; echo "left: $(ls -A)."`, pureGoTalk(t))
		expectOutcomes(j, "no space left", 2)
		expectMatch(t, j.stdout.String(), `left: a\.npy\.`)
	})
	t.Run("the folder is not shared", func(t *testing.T) {
		j := here.newJob(t).launch("-q", "-nl", "2", "sh", "-c", `mkdir $GOLAUNCH_LOCALE_ID; cd $GOLAUNCH_LOCALE_ID; exec "$0" saving`, pureGoTalk(t))
		expectOutcomes(j, "a file system that all nodes share", 4)
		if left, _ := filepath.Glob(j.dir + "/[01]/*"); left != nil {
			t.Errorf("it left %v", left)
		}
	})
}

func TestTheArraysPagesProgram(t *testing.T) {
	page := string(must(os.ReadFile(root + "/docs/arrays.md"))(t))
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)[1]
	}
	j := here.newJob(t)
	program := buildOnce("arrays-page", "0", j.file("main.go", block("go")))
	if out := j.launch("-q", "-nl", "4", program(t)).succeed(); out != block("text") {
		t.Errorf("it printed %q", out)
	}
}
