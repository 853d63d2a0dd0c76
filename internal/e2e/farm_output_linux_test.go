package e2e

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"syscall"
	"time"
)

var farmOutput = map[string]func(*job){
	"--label gives the task's number": func(j *job) {
		j.farm(listOf("echo a", "-nl 2 printf b", "echo c >&2"), "--label").ends(0, "2: c\n")
		if !regexp.MustCompile(`^(0: a\n|1(\.\d)?: b\n){3}$`).MatchString(j.stdout.String()) {
			j.t.Errorf("stdout is %q", &j.stdout)
		}
	},
	"lines arrive whole, and none is lost": func(j *job) {
		filler := strings.Repeat("x", 3000)
		j.farm(listOf(numbered(60, "printf @-; for i in $(seq 40); do printf "+filler+"; done; printf '\\nend @'")...)).ends(0)
		j.expectLines(append(numbered(60, "@-"+strings.Repeat(filler, 40)), numbered(60, "end @")...)...)
	},
	"--output-dir": func(j *job) {
		list := listOf("echo a; echo b >&2", "-nl 2 echo c", "echo try $GOLAUNCH_ATTEMPT; [ $GOLAUNCH_ATTEMPT = 1 ]", "echo d; [ -e go ]")
		j.farm(list, "--output-dir", "out", "--max-restarts", "1").ends(1)
		j.file("go", "")
		j.farmAgain("--output-dir", "out", "--resume").ends(0)
		for name, want := range map[string]string{"task-0.out": "a\n", "task-0.err": "b\n", "task-1.out": "c\nc\n", "task-2.out": "try 0\ntry 1\n"} {
			if got := j.contentOf("out/" + name); got != want {
				j.t.Errorf("%s holds %q, want %q", name, got, want)
			}
		}
		if !strings.HasSuffix(j.contentOf("out/task-3.out"), "d\n") || j.stdout.String() != "" {
			j.t.Errorf("the resumed task wrote %q, and stdout has %q", j.contentOf("out/task-3.out"), &j.stdout)
		}
	},
	"--output-dir keeps the files of a task whose number an edit has given to another": func(j *job) {
		j.farm("echo a\n", "--output-dir", "out").ends(0)
		j.farm("echo b\necho a\n", "--output-dir", "out", "--resume", "--quiet=false").ends(0, "task-0.out.1")
		j.farm("echo c\necho b\necho a\n", "--output-dir", "out", "--resume").ends(0)
		if got := j.contentOf("out/task-0.out.1") + j.contentOf("out/task-0.out.2") + j.contentOf("out/task-0.out"); got != "a\nb\nc\n" {
			j.t.Errorf("the files hold %q", got)
		}
	},
	"a stalled reader holds the farm back, and loses nothing": func(j *job) {
		const tasks, size = 40, 1 << 20
		reader := j.farm(listOf(numbered(tasks, fmt.Sprintf("mark ready.@; yes @ | head -c %d; echo", size-1))...), "--hang-timeout", "2").stall()
		j.running()
		time.Sleep(3 * time.Second) // which is no hang of theirs
		if done := len(j.taskLog()); done > 0 {
			j.t.Errorf("%d tasks are logged before their output is written", done)
		}
		must(io.CopyN(io.Discard, reader, tasks*size))(j.t)
		j.ends(0)
	},
	"a closed stdout ends the farm": func(j *job) {
		j.farm(listOf(numbered(1000, "echo @")...))
		j.stall().Close()
		if j.ends(141); len(j.succeeded()) > 0 {
			j.t.Errorf("tasks whose output was lost are logged as done: %v", j.succeeded())
		}
	},
	"a terminal shows the progress on one line": func(j *job) {
		onTerminal(j.farm(listOf("true", "true", "false", "await go; echo the end", "await go"), "--quiet=false"))
		progress := regexp.MustCompile(`\r[^\n\r]*2 [^\n\r]*done[^\n\r]*2 running[^\n\r]*1 failed[^\n\r]*left`)
		j.until("the screen shows the counts", func() bool { return progress.MatchString(j.stdout.String()) })
		j.file("go", "")
		j.untilShown("the end\r\n")
		j.ends(1)
	},
	"--inspect shows the running tasks": func(j *job) {
		j.farm(listOf("true", "mark ready.1; exec sleep 601", "mark ready.2; exec sleep 602")).start().untilFiles("ready.*", 2)
		j.untilLogged(1)
		pid := j.bed.newJob(j.t).command("pgrep", "-of", "^"+j.golaunch).succeed()
		look := j.bed.newJob(j.t).command(j.golaunch, "--inspect", strings.TrimSpace(pid)).succeed()
		if !strings.Contains(look, "sleep 601") || !strings.Contains(look, "sleep 602") || strings.Contains(look, "true") {
			j.t.Errorf("--inspect printed:\n%s", look)
		}
		j.signal(launcherRole, syscall.SIGTERM).ends(143)
	},
	"--summary shows the slowest, and how busy the partitions were": func(j *job) {
		j.farm(listOf(append(numbered(30, "true @"), "sleep 1.01")...), "--summary").ends(0, "sleep 1.01", "busy", fmt.Sprint(31))
	},
}
