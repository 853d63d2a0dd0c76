package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
)

const (
	// family leaves a grandchild and a daemon, which both hold stdout.
	family = `sleep 600 & setsid sleep 600 & `
	idle   = family + `ready; wait`
	flood  = family + `ready; exec yes`
)

// faults is run in every bed.
var faults = map[string]func(j *job){
	"one locale exits 3": func(j *job) {
		j.shell(family+`all; [ $ID = 2 ] && echo last words && exit 3; wait`).expect(3, "locale 2 on ", "exited with code 3").expectLines("last words")
	},
	"all exit at once": func(j *job) {
		rounds := 40
		if j.bed.name != here.name {
			rounds = 4
		}
		for range rounds {
			j.bed.newJob(j.t).launch("-q", "-nl", "8", "sh", "-c", "exit 7").expect(7, "exited with code 7")
		}
	},
	"SIGSEGV": func(j *job) {
		j.shell(`all; [ $ID = 3 ] && kill -SEGV $$; sleep 600`).expect(139, "locale 3 on ", "SIGSEGV")
	},
	"TERM comes first": func(j *job) {
		j.shell(`trap 'echo saved $ID; exit 9' TERM; exec 2>&-; all; [ $ID = 0 ] && exit 4; while :; do sleep 0.1; done`, "--grace", "10m").
			expect(4, "locale 0").expectLines("saved 1", "saved 2", "saved 3")
	},
	"TERM is ignored": func(j *job) {
		j.shell(`trap '' TERM; `+family+`all; [ $ID = 1 ] && exit 5; wait`, "--grace", "200ms").expect(5, "locale 1")
	},
	"a second INT": func(j *job) {
		j.shell(`trap ': > $D/term.$ID' TERM; exec 2>&-; ready; while :; do sleep 0.1; done`, "--grace", "10m").running()
		j.signal(launcherRole, syscall.SIGINT).untilFiles("term.*", 4)
		j.signal(launcherRole, syscall.SIGINT).expect(130, "SIGINT")
	},
	"keep going": func(j *job) {
		j.shell(`[ $ID = 1 ] && exit 6; until [ -e $D/go ]; do sleep 0.02; done; echo finished`, "--keep-going").start().untilReported("locale 1")
		j.file("go", "")
		j.expect(6, "locale 1").expectLines("finished", "finished", "finished")
	},
	"a background grandchild": func(j *job) { j.shell(`sleep 600 & echo $ID`).expect(0).expectLines("0", "1", "2", "3") },
	"a setsid daemon": func(j *job) {
		j.shell(`(setsid sh -c 'trap "" TERM; : > $D/up.$0; sleep 600' $ID &); until [ -e $D/up.$ID ]; do sleep 0.02; done`, "--grace", "200ms").expect(0)
	},
	"INT":  func(j *job) { j.shell(idle).running().signal(launcherRole, syscall.SIGINT).expect(130, "SIGINT") },
	"TERM": func(j *job) { j.shell(idle).running().signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM") },
	"HUP":  func(j *job) { j.shell(idle).running().signal(launcherRole, syscall.SIGHUP).expect(129, "SIGHUP") },
	"KILL": func(j *job) {
		j.shell(`trap '' TERM; `+idle).running().signal(launcherRole, syscall.SIGKILL).expect(137)
	},
	"INT in a flood":  func(j *job) { flooding(j).signal(launcherRole, syscall.SIGINT).expect(130, "SIGINT", outputCut) },
	"TERM in a flood": func(j *job) { flooding(j).signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM", outputCut) },
	"KILL in a flood": func(j *job) { flooding(j).signal(launcherRole, syscall.SIGKILL).expect(137) },
	"KILL of an agent": func(j *job) {
		j.shell(idle).running().signal(agentRole, syscall.SIGKILL).expect(125, "lost the agent on ")
	},
	"an agent hangs": func(j *job) {
		j.shell(idle, "--node-timeout", "3s").running().signal(agentRole, syscall.SIGSTOP).expect(125, "silent for 3s")
	},
	"USR1": func(j *job) {
		j.launch("-q", "-nl", "4", "worker", "count-signals", j.dir).running().signal(launcherRole, syscall.SIGUSR1).expect(0).expectLines(usr1Lines...)
	},
	"stop and resume": func(j *job) {
		j.shell(`setsid sleep 600 & ready; until [ -e $D/go ]; do sleep 0.05; done; echo resumed`).running().signal(launcherRole, syscall.SIGTSTP)
		launcher := j.pidOf(launcherRole)
		j.until("the job has stopped", func() bool {
			// A shell that is in vfork waits for its stopped child, and never shows as stopped.
			daemons := 0
			for _, p := range j.processes() {
				if (p.pid == launcher || p.args[0] == "sleep") && !p.stopped {
					return false
				} else if slices.Contains(p.args, "600") {
					daemons++
				}
			}
			return daemons > 0
		})
		j.file("go", "")
		check(j.t, syscall.Kill(launcher, syscall.SIGCONT))
		if len(j.bed.enter) > 0 { // nsenter stops along with its child
			j.until("nsenter runs", func() bool { return j.cmd.Process.Signal(syscall.SIGCONT) != nil || len(j.processes()) == 0 })
		}
		j.expect(0).expectLines("resumed", "resumed", "resumed", "resumed")
	},
	"a missing program": func(j *job) { j.launch("-nl", "2", "./absent").expect(127, `"./absent"`, "not found") },
	"a program that is not executable": func(j *job) {
		check(j.t, os.Chmod(j.file("plain", "#!/bin/sh\n"), 0o644))
		j.launch("-nl", "2", "./plain").expect(126, `"./plain"`, "chmod")
	},
	"a script with CRLF":  func(j *job) { j.launch("-q", "-nl", "2", j.file("script", "#!/bin/sh\r\n")).expect(126, "CRLF") },
	"a missing directory": func(j *job) { j.launch("--chdir", "absent", "true").expect(2, "absent", "--chdir") },
	"head -1": func(j *job) {
		reader := j.shell(flood).stall()
		j.start()
		if line := must(bufio.NewReader(reader).ReadString('\n'))(j.t); line != "y\n" {
			j.t.Errorf("read %q", line)
		}
		check(j.t, reader.Close())
		j.expect(141, "stdout")
	},
	"stdout on a full disk": func(j *job) {
		full := must(os.OpenFile("/dev/full", os.O_WRONLY, 0))(j.t)
		defer full.Close()
		j.shell(`echo $ID`).cmd.Stdout = full
		j.expect(125, "stdout", "no space left")
	},
	"an output file on a full disk": func(j *job) {
		check(j.t, os.Symlink("/dev/full", filepath.Join(j.dir, "locale-2.out")))
		j.shell(`echo $ID; `+idle, "--output-dir", j.dir).expect(125, "locale-2.out", "no space left")
	},
	"the time limit":            func(j *job) { j.shell(idle, "--time-limit", "500ms").expect(124, "time limit of 500ms") },
	"the time limit in a flood": func(j *job) { j.shell(flood, "--time-limit", "500ms").stall(); j.expect(124, "time limit", outputCut) },
	"out of descriptors":        func(j *job) { limited(j, "prlimit --nofile=60").expect(125, "too many open files", "ulimit") },
	"out of processes": func(j *job) {
		limited(j, asNewUser(j.t)+" prlimit --nproc=100").expect(125, "too many processes", "ulimit")
	},
	"a locale leaves a barrier": func(j *job) {
		j.shell(`[ $ID = 3 ] && exit; echo cmd=barrier_in >&3; read reply <&3`).expect(1, "locale 3", "barrier")
	},
	"a PMI abort": func(j *job) {
		j.shell(`[ $ID = 3 ] && echo cmd=abort exitcode=42 >&3 && exit 1; sleep 600`).expect(42, "locale 3", "aborted")
	},
}

var usr1Lines = []string{"0 user defined signal 1", "1 user defined signal 1", "2 user defined signal 1", "3 user defined signal 1"}

// flooding starts a job whose output has backed up.
func flooding(j *job) *job {
	j.shell(flood).stall()
	j.running().untilBlocked()
	return j
}

func (j *job) untilBlocked() {
	j.until("the writers are blocked", func() bool {
		return !slices.ContainsFunc(j.processes(), func(p process) bool {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.pid))
			return slices.ContainsFunc(threads, func(path string) bool {
				stat, _ := os.ReadFile(path)
				return strings.Contains(string(stat), ") R ")
			})
		})
	})
}

// limited prepares more locales than the agent's limits allow.
func limited(j *job, limits string) *job {
	testenv.Need(j.t, "prlimit", "setpriv")
	wrapper := j.file("limited", fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", limits, j.golaunch))
	args := []string{"-q", "-nl", "300", "sleep", "600"}
	if j.bed.name == here.name {
		return j.command(append([]string{wrapper}, args...)...)
	}
	return j.launch(append([]string{"--agent-path", wrapper}, args...)...)
}

func runTable(t *testing.T, b bed, table map[string]func(*job)) {
	for name, row := range table {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			row(b.newJob(t))
		})
	}
}

func TestFaults(t *testing.T) { runTable(t, here, faults) }

func TestAnInheritedChildSurvivesTheSweep(t *testing.T) {
	j := here.newJob(t)
	j.command("sh", "-c", `sleep 601 >/dev/null 2>&1 & exec golaunch sh -c ': > $D/ready; sleep 600'`).start().untilFiles("ready", 1)
	if code := j.signal(agentRole, syscall.SIGKILL).wait(); code != 125 {
		t.Errorf("exit code %d", code)
	}
	if left := j.processes(); len(left) != 1 || left[0].args[1] != "601" {
		t.Errorf("left are %v, want only the shell's own child", left)
	}
}

func TestHUPIsIgnoredUnderNohup(t *testing.T) {
	j := here.newJob(t)
	j.command("nohup", "golaunch", "-q", "-nl", "4", "worker", "count-signals", j.dir).running()
	j.signal(launcherRole, syscall.SIGHUP).signal(launcherRole, syscall.SIGUSR1).expect(0).expectLines(usr1Lines...)
}

func TestASignalToLauncherAndAgentArrivesOnce(t *testing.T) {
	j := here.newJob(t)
	j.launch("-q", "-nl", "4", "worker", "count-signals", j.dir).running()
	j.untilCaught(agentRole, syscall.SIGQUIT) // and so the others, which Go always catches
	agent, launcher := j.pidOf(agentRole), j.pidOf(launcherRole)
	check(t, syscall.Kill(agent, syscall.SIGUSR1))
	check(t, syscall.Kill(launcher, syscall.SIGUSR1))
	j.expect(0).expectLines(usr1Lines...)
}
