package e2e

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// farmLists is about reading the list, which only the launcher does.
var farmLists = map[string]func(*job){
	"however it is saved": func(j *job) {
		const clean = "# a sweep\necho $GOLAUNCH_TASK_ID é\n\n  \n-nl 2 echo $GOLAUNCH_TASK_ID of $GOLAUNCH_NUM_LOCALES"
		windows := strings.ReplaceAll(clean+"\n", "\n", "\r\n")
		wide := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))(j.t)
		for _, list := range []string{clean, windows, "\uFEFF" + windows, wide} {
			j.file("log", "")
			j.farm(list).ends(0).expectCodes("0 0").expectLines("0 é", "1 of 2", "1 of 2")
		}
	},
	"with a program, no shell sees the line": func(j *job) {
		list := listOf(`a "b" $HOME; *`, "# c", "-nl 2 {}")
		j.farm(list, "printf", `<%s>\n`).ends(0).expectLines(`<a "b" $HOME; *>`, "<# c>", "<-nl 2 {}>")
		j.file("log", "")
		j.farm("a b\n", "printf", `<%s><%s><%s>\n`, "{}", "{}.{}", "last").ends(0).expectLines("<a b><a b.a b><last>")
	},
	"the line names the program": func(j *job) {
		j.file("one", "#!/bin/sh\necho one $1\n")
		j.farm(listOf("one", "absent", "one"), "./{}", "x").ends(127, "absent").expectCodes("0 127 0").expectLines("one x", "one x")
	},
	"a missing program starts nothing": func(j *job) {
		j.farm("a\n", "./absent").ends(127, "absent").expectCodes("")
	},
	"a line that cannot run fails alone": func(j *job) {
		list := listOf("echo a", "", "echo "+strings.Repeat("x", 128<<10), "echo b\x00c", "-nl 5 echo d", "-nl x echo e", "echo "+strings.Repeat(" ", 120<<10)+"f")
		j.farm(list).ends(2, "line 3", "128 KiB", "line 4", "NUL", "line 5", "line 6").expectCodes("0 2 2 2 2 0").expectLines("a", "f")
		if size := len(j.stderr.String()); size > 4000 {
			j.t.Errorf("stderr has %d bytes", size)
		}
	},
	"tasks start before stdin ends": func(j *job) {
		j.farm("", "--tasks", "-", "sh", "-c", `cat; echo $0`)
		list := must(j.cmd.StdinPipe())(j.t)
		j.start()
		for _, line := range []string{"a", "b"} {
			fmt.Fprintln(list, line)
			j.untilShown(line + "\n")
		}
		list.Close()
		j.ends(0).expectLines("a", "b")
	},
	"an empty list": func(j *job) { j.farm("# nothing\n").ends(0).expectCodes("") },
	"refusals": func(j *job) {
		for phrase, flags := range map[string][]string{
			"absent":                   {"--tasks", "absent"},
			"directory":                {"--tasks", "."},
			"--task-locales":           {"--task-locales", "5"},
			"not an entry":             {"--task-log", "list", "--resume"},
			`overwrite "./log"`:        {"--summary-file", "./log"},
			`overwrite "list"`:         {"--summary-file", "list"},
			"did you mean --task-log?": {"--joblog", "log"},
			"nowhere":                  {"--task-log", "nowhere/log"},
		} {
			if j.farm("mark ran\n", flags...).ends(2, phrase); j.has("ran") || j.contentOf("list") != "mark ran\n" {
				j.t.Errorf("%q ran a task, or changed the list", flags)
			}
		}
		for _, flags := range []string{"--resume", "--task-log=x", "--task-locales=2", "--task-time-limit=1", "--max-failures=1"} {
			j.launch(flags, "mark", "ran").ends(2, "--tasks")
		}
		if j.launch("--tasks", "list", "--resume").ends(2, "--task-log"); j.has("ran") {
			j.t.Error("a task ran")
		}
	},
	"a dry run shows the partitions, and starts and writes nothing": func(j *job) {
		j.file("list", "mark ran\n")
		j.launch("--tasks", "list", "--task-log", "log", "--dry-run", "--format", "json", "--topology", "core:6", "--hosts", "a,b")
		if got := len(planOf(j.t, j.succeed()).Locales); got != 12 || j.has("ran") || j.has("log") {
			j.t.Errorf("it shows %d partitions, want 12", got)
		}
	},
}
