package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/internal/testenv"
)

var farmResumes = map[string]func(*job){
	"an edited list": func(j *job) {
		j.farm(listOf("echo a", "echo b; [ -e go ]", "echo c", "echo c"), "--resume").ends(1)
		j.farmAgain().ends(2, "--resume")
		j.file("go", "")
		j.file("log", j.contentOf("log")+`{"format":1,"task":1,"line":"echo b; [ -e go ]","attempt":0,"exit_code":0,"ho`)
		j.farm(listOf("echo new", "echo c", "echo c", "echo c", "echo b; [ -e go ]", "echo a"), "--resume").ends(0).expectLines("new", "b", "c")
		if j.farmAgain("--resume").ends(0); j.stdout.String() != "" || len(j.taskLog()) != 7 {
			j.t.Errorf("a finished farm ran %q, and its log is %v", &j.stdout, j.taskLog())
		}
	},
	"equal lines resume the missing numbers": func(j *job) {
		j.farm(listOf(numbered(10, "echo $GOLAUNCH_TASK_ID; [ -e go ] || [ $((GOLAUNCH_TASK_ID % 4)) != 1 ]")...)).ends(1)
		j.file("go", "")
		j.farmAgain("--resume").ends(0).expectLines("1", "5", "9")
	},
	"two farms cannot hold one log": func(j *job) {
		j.farm(listOf("mark ready; await go")).start().untilFiles("ready", 1)
		j.bed.newJob(j.t).farm("true\n", "--task-log", j.dir+"/log", "--resume").ends(2, "another farm")
		j.file("go", "")
		j.ends(0).expectCodes("0")
	},
	"KILL at random moments":    killAndResume,
	"a full disk for the log":   func(j *job) { fillAndResume(j, "--task-log small/log", "") },
	"a full disk for stdout":    func(j *job) { fillAndResume(j, "--task-log log > small/out", "out") },
	"a full disk for the files": func(j *job) { fillAndResume(j, "--task-log log --output-dir small", "task-*.out") },
}

// starts returns how often each task has written its number to the file "starts".
func (j *job) starts() map[int]int {
	counts := map[int]int{}
	for word := range strings.FieldsSeq(j.contentOf("starts")) {
		counts[must(strconv.Atoi(word))(j.t)]++
	}
	return counts
}

// expectOnlyRunningTasksRepeat checks one launch, given the starts and the successes before it.
func (j *job) expectOnlyRunningTasksRepeat(startsBefore, doneBefore map[int]int, output string) {
	j.t.Helper()
	done, printed := j.succeeded(), strings.Split(output, "\n")
	var cutShort []int
	for task, count := range j.starts() {
		switch started := count - startsBefore[task]; {
		case started > 1 || started == 1 && doneBefore[task] > 0 || done[task] > 1:
			j.t.Errorf("task %d ran twice", task)
		case started == 1 && done[task] == 0:
			cutShort = append(cutShort, task)
		case started == 1 && !slices.Contains(printed, fmt.Sprint("result ", task)):
			j.t.Errorf("task %d is logged as done, but its output is lost", task)
		}
	}
	if len(cutShort) > farmPartitions {
		j.t.Errorf("tasks %v will run again, but only %d can have been running", cutShort, farmPartitions)
	}
}

func (j *job) expectAllDone(count int) {
	j.t.Helper()
	if done, started := len(j.succeeded()), len(j.starts()); done != count || started != count {
		j.t.Errorf("of %d tasks, %d ran and %d are logged as done", count, started, done)
	}
}

func killAndResume(j *job) {
	const tasks, kills = 400, 8
	seed := rand.Uint64()
	j.t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	// The last task keeps the farm from ending before it is killed.
	j.farm(listOf(append(numbered(tasks-1, "echo @ >> starts; echo result @"), fmt.Sprintf("echo %d >> starts; await go; echo result %[1]d", tasks-1))...))
	for round := range kills + 1 {
		starts, done := j.starts(), j.succeeded()
		if j.farmAgain("--resume"); round == kills {
			j.file("go", "")
			j.ends(0)
		} else {
			// Every fourth kill comes while the farm is still starting.
			if j.start(); round%4 > 0 {
				j.untilLogged(min(len(j.taskLog())+1, tasks-1))
			}
			time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
			j.killLauncher().ends(137)
		}
		j.expectOnlyRunningTasksRepeat(starts, done, j.stdout.String())
	}
	j.expectAllDone(tasks)
}

func (j *job) killLauncher() *job {
	j.t.Helper()
	j.until("the launcher runs", func() bool {
		return slices.ContainsFunc(j.processes(), func(p process) bool { return p.args[0] == j.golaunch })
	})
	return j.signal(launcherRole, syscall.SIGKILL)
}

// fillAndResume runs a farm that writes to the folder "small" until it is full. output
// matches the files there that get the tasks' stdout.
func fillAndResume(j *job, flags, output string) {
	if testenv.Need(j.t, "unshare", "mount"); os.Getuid() != 0 {
		testenv.Missing(j.t, "root, for a small file system")
	}
	const tasks = 150
	j.farm(listOf(numbered(tasks, "echo @ >> starts; printf '%0300d\\n' 0; echo result @")...))
	j.command(slices.Concat([]string{"unshare", "--mount", "sh", "-c", `mkdir small kept; mount -t tmpfs -o size=16k tmpfs small || exit
		golaunch "$@" -q -nl 4 --tasks list ` + flags + `; code=$?
		cp small/* kept; [ -e log ] || cp small/log .; exit $code`, "sh"}, j.bed.flags)...)
	j.ends(125, "no space left")
	written := j.stdout.String()
	if output != "" {
		for _, path := range must(filepath.Glob(j.dir + "/kept/" + output))(j.t) {
			written += string(must(os.ReadFile(path))(j.t)) + "\n"
		}
	}
	j.expectOnlyRunningTasksRepeat(nil, nil, written)
	starts, done := j.starts(), j.succeeded()
	if len(done) == 0 {
		j.t.Error("no task was done before the disk was full")
	}
	j.farmAgain("--resume").ends(0).expectOnlyRunningTasksRepeat(starts, done, j.stdout.String())
	j.expectAllDone(tasks)
}
