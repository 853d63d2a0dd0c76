package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/topology"
)

const mpsControl = "nvidia-cuda-mps-control"

var buildStandIn = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-o", bin+"/mps/fakecontrol", "./launcher/internal/node/mps/fakecontrol")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	return build.CombinedOutput()
})

const oneGPU = `{"pci": "0000:01:00.0", "vendor": "nvidia", "uuid": "GPU-a", "memory": 8589934592}`

// gpuNode returns the file of a node with two of this machine's CPUs and some GPUs.
func gpuNode(j *job, gpus string) string {
	cpus := slices.Collect(must(topology.AllowedCPUs())(j.t).All())
	return j.file("node.json", fmt.Sprintf(`{"format": 1, "cores": [{"cpus": "%d"}, {"cpus": "%d"}], "gpus": [%s]}`, cpus[0], cpus[len(cpus)-1], gpus))
}

// withStandIn puts the stand-in on the job's PATH, also as the program "cuda",
// and returns the flags for a job under MPS.
func withStandIn(j *job, gpus string, more ...string) []string {
	if out, err := buildStandIn(); err != nil {
		j.t.Fatalf("%v\n%s", err, out)
	}
	check(j.t, os.Link(bin+"/mps/fakecontrol", filepath.Join(j.dir, mpsControl)))
	check(j.t, os.Link(bin+"/mps/fakecontrol", j.dir+"/cuda"))
	check(j.t, os.Mkdir(j.dir+"/tmp", 0o777))
	return append([]string{"--gpu-share", "mps", "--topology", gpuNode(j, gpus), "--env", "FAKE_MPS=" + j.dir, "--env", "TMPDIR=" + j.dir + "/tmp"}, more...)
}

// sharing prepares four locales that run a script under MPS. In it, working
// waits until that many clients have had work in flight.
func sharing(j *job, script string, flags ...string) *job {
	const prelude = `working() { until [ "$(grep -c working "$D/events")" -ge "$1" ]; do sleep 0.02; done; }; `
	return j.shell(prelude+script, withStandIn(j, oneGPU, flags...)...)
}

const busyClient = "exec cuda client 1h"

// mpsEvents returns the rest of each line of the stand-in's that starts with a word.
func mpsEvents(j *job, word string) (found []string) {
	events, _ := os.ReadFile(j.dir + "/events")
	for line := range strings.Lines(string(events)) {
		if rest, ok := strings.CutPrefix(line, word); ok {
			found = append(found, strings.TrimSpace(rest))
		}
	}
	return found
}

func untilWorking(j *job) *job {
	j.start().until("four clients work", func() bool { return len(mpsEvents(j, "working")) == 4 })
	return j
}

func mpsNodes(j *job) int {
	if j.bed.name == here.name {
		return 1
	}
	return 2
}

// endedInOrder checks that each node had one daemon, which ended that many
// clients and was then told to quit.
func endedInOrder(j *job, terminated int) {
	j.t.Helper()
	j.untilGone()
	for word, want := range map[string]int{"daemon": mpsNodes(j), "quit": mpsNodes(j), "terminated": terminated, "corrupted": 0} {
		if got := mpsEvents(j, word); len(got) != want {
			j.t.Errorf("%q happened %d times, want %d: %q", word, len(got), want, got)
		}
	}
	noFolderIsLeft(j)
}

func noFolderIsLeft(j *job) {
	j.t.Helper()
	if left := must(os.ReadDir(j.dir + "/tmp"))(j.t); len(left) > 0 {
		j.t.Errorf("files are left: %v", left)
	}
}

// killEach kills the job's processes that have all the words among their arguments.
func killEach(j *job, words ...string) *job {
	for _, p := range j.processes() {
		if !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(p.args, word) }) {
			_ = syscall.Kill(p.pid, syscall.SIGKILL) // the end of one may have ended the next
		}
	}
	return j
}

var mpsEndings = map[string]func(*job){
	"a normal end": func(j *job) {
		endedInOrder(sharing(j, "exec cuda client 200ms").expect(0), 0)
		if daemon := mpsEvents(j, "daemon")[0]; !strings.HasSuffix(daemon, " drwx------ GPU-a") {
			j.t.Errorf("the daemon is %s", daemon)
		}
	},
	"a failed locale": func(j *job) {
		endedInOrder(sharing(j, `[ $ID = 3 ] && working 3 && exit 7; cuda client 1h`).expect(7, "locale 3"), 3)
	},
	"TERM": func(j *job) {
		endedInOrder(untilWorking(sharing(j, busyClient)).signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM"), 4)
	},
	"a client that starts during the grace time": func(j *job) {
		sharing(j, `trap 'exec cuda client 1h' TERM; ready; sleep 100 & wait`, "--grace", "3")
		endedInOrder(j.running().signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM"), 4)
	},
	"a restart": func(j *job) {
		sharing(j, `[ $GOLAUNCH_ATTEMPT = 1 ] && exec cuda client 200ms; [ $ID = 0 ] && working 3 && exit 7; `+busyClient, "--max-restarts", "2").succeed()
		endedInOrder(j, 3)
	},
	"KILL of the launcher": func(j *job) {
		untilWorking(sharing(j, busyClient)).signal(launcherRole, syscall.SIGKILL).wait()
		if j.untilGone(); j.bed.name != "slurm" { // srun has the step killed at once
			endedInOrder(j, 4)
		}
	},
	"KILL of an agent": func(j *job) {
		untilWorking(sharing(j, busyClient)).signal(agentRole, syscall.SIGKILL).expect(125, "agent")
		noFolderIsLeft(j)
	},
	"KILL of the helper": func(j *job) {
		failsWith(killEach(untilWorking(sharing(j, busyClient)), "--agent", "mps"), "helper that supervises the MPS daemon")
	},
	"the daemon dies": func(j *job) {
		failsWith(killEach(untilWorking(sharing(j, busyClient, "--max-restarts", "1")), "-f"), "the MPS daemon ("+mpsControl+") was killed by SIGKILL")
		if len(mpsEvents(j, "working")) != 4 {
			j.t.Error("the job was restarted")
		}
	},
	"a locale outside MPS": func(j *job) {
		failsWith(sharing(j, `[ $ID = 2 ] && unset CUDA_MPS_PIPE_DIRECTORY; cuda client 1h`), "(cuda) of locale 2 uses the GPU outside MPS")
	},
	"no control program": func(j *job) {
		sharing(j, "ready")
		check(j.t, os.Remove(filepath.Join(j.dir, mpsControl)))
		if _, err := exec.LookPath(mpsControl); err != nil {
			nothingStarted(j.expect(2, mpsControl, "not on PATH"))
		}
	},
}

func failsWith(j *job, phrase string) {
	j.t.Helper()
	if code := j.wait(); code != 125 || !strings.Contains(j.stderr.String(), phrase) {
		j.t.Errorf("exit code %d, want 125 and %q; stderr: %s", code, phrase, &j.stderr)
	}
	j.untilGone()
	noFolderIsLeft(j)
}

func nothingStarted(j *job) {
	j.t.Helper()
	if started, _ := filepath.Glob(j.dir + "/ready.*"); len(started) > 0 {
		j.t.Errorf("locales started: %v", started)
	}
	noFolderIsLeft(j)
}

func TestMPSEndings(t *testing.T) { runTable(t, here, mpsEndings) }

func TestRemoteMPSEndings(t *testing.T) {
	remoteBeds(t, func(t *testing.T, b bed) { runTable(t, b, mpsEndings) })
}

// siteDaemon starts one with a client of another job, and returns its folder.
func siteDaemon(j *job) (site *job, pipes string) {
	site = here.newJob(j.t)
	withStandIn(site, oneGPU)
	pipes = site.dir + "/tmp"
	site.command("sh", "-c", `export FAKE_MPS=$D CUDA_MPS_PIPE_DIRECTORY=$0; `+mpsControl+` -f &
		until [ -e $0/control ]; do sleep 0.02; done; exec cuda client 1h`, pipes)
	site.start().until("the site's client works", func() bool { return len(mpsEvents(site, "working")) == 1 })
	return site, pipes
}

func TestMPS(t *testing.T) {
	runTable(t, here, map[string]func(*job){
		"the time limit": func(j *job) {
			if code := sharing(j, busyClient, "--time-limit", "4").wait(); code != 124 {
				j.t.Errorf("exit code %d; stderr: %s", code, &j.stderr)
			}
			endedInOrder(j, len(mpsEvents(j, "working")))
		},
		"a stopped job": func(j *job) {
			untilWorking(sharing(j, busyClient)).signal(launcherRole, syscall.SIGTSTP)
			j.until("five processes are stopped", func() bool {
				return len(slices.DeleteFunc(j.processes(), func(p process) bool { return !p.stopped })) == 5
			})
			if ended := mpsEvents(j, "terminated"); len(ended) > 0 {
				j.t.Errorf("stopping ended the clients %v", ended)
			}
			endedInOrder(j.signal(launcherRole, syscall.SIGKILL).expect(137), 4)
		},
		"KILL of all golaunch processes at once": func(j *job) {
			untilWorking(sharing(j, busyClient))
			for _, p := range j.processes() {
				if filepath.Base(p.args[0]) == "golaunch" {
					check(j.t, syscall.Kill(p.pid, syscall.SIGSTOP))
				}
			}
			killEach(j, j.golaunch).expect(137)
		},
		"USR1 that is caught leaves the GPU alone": func(j *job) {
			sharing(j, `trap 'touch "$D/caught.$ID"' USR1; cuda client 1h & while :; do wait; done`)
			untilWorking(j).signal(launcherRole, syscall.SIGUSR1).untilFiles("caught.*", 4)
			if ended := mpsEvents(j, "terminated"); len(ended) > 0 {
				j.t.Errorf("the clients %v were ended", ended)
			}
			endedInOrder(j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM"), 4)
		},
		"USR1 that kills comes after the release": func(j *job) {
			untilWorking(sharing(j, "exec cuda plain 1h")).signal(launcherRole, syscall.SIGUSR1).expect(138, "SIGUSR1")
			endedInOrder(j, 4)
		},
		"CUDA outside MPS without a context is a warning": func(j *job) {
			sharing(j, `[ $ID = 1 ] && unset CUDA_MPS_PIPE_DIRECTORY; cuda query 1h`, "--quiet=false").start()
			j.until("it warns", func() bool {
				return strings.Contains(j.stderr.String(), "of locale 1 has started CUDA without reaching")
			})
			if code := j.signal(launcherRole, syscall.SIGTERM).wait(); code != 143 {
				j.t.Errorf("exit code %d; stderr: %s", code, &j.stderr)
			}
		},
		"a daemon that does not start": func(j *job) {
			nothingStarted(sharing(j, "ready", "--env", "FAKE_MPS_FAULT=start").expect(125, "did not start", "already running"))
		},
		"TERM while the daemon starts": func(j *job) {
			sharing(j, "ready", "--env", "FAKE_MPS_FAULT=start_server").start()
			j.until("the daemon runs", func() bool { return len(mpsEvents(j, "daemon")) == 1 })
			nothingStarted(j.signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM"))
		},
		"a daemon that does not end its clients": func(j *job) {
			sharing(j, busyClient, "--env", "FAKE_MPS_FAULT=terminate_client", "--quiet=false")
			if code := untilWorking(j).signal(launcherRole, syscall.SIGTERM).wait(); code != 143 || !strings.Contains(j.stderr.String(), "could not end its clients safely") {
				j.t.Errorf("exit code %d; stderr: %s", code, &j.stderr)
			}
			j.untilGone()
		},
		"in a Slurm job the daemon ignores signals to the whole step": func(j *job) {
			sharing(j, "true", "--launcher", "local", "--env", "SLURM_JOB_ID=1")
			check(j.t, os.Remove(filepath.Join(j.dir, mpsControl)))
			j.file(mpsControl, "#!/bin/sh\nkill -TERM $$; kill -USR1 $$; exec cuda \"$@\"\n")
			endedInOrder(j.expect(0), 0)
		},
		"a daemon that does not quit": func(j *job) {
			noFolderIsLeft(sharing(j, "true", "--env", "FAKE_MPS_FAULT=quit").expect(0))
		},
		"too long a folder": func(j *job) {
			long := filepath.Join(j.dir, strings.Repeat("x", 80))
			check(j.t, os.Mkdir(long, 0o777))
			nothingStarted(sharing(j, "ready", "--env", "TMPDIR="+long).expect(125, "set TMPDIR to a shorter one"))
		},
		"the site's daemon is used and left alone": func(j *job) {
			site, pipes := siteDaemon(j)
			untilWorking(sharing(j, busyClient, "--env", "CUDA_MPS_PIPE_DIRECTORY="+pipes)).signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM")
			ended := mpsEvents(site, "terminated")
			if len(ended) != 4 || slices.Contains(ended, strconv.Itoa(site.cmd.Process.Pid)) || len(site.processes()) != 3 || mpsEvents(j, "daemon") != nil {
				j.t.Errorf("the site's daemon ended %v, and these run: %v", ended, site.processes())
			}
		},
		"the site's daemon dies": func(j *job) {
			site, pipes := siteDaemon(j)
			untilWorking(sharing(j, busyClient, "--env", "CUDA_MPS_PIPE_DIRECTORY="+pipes))
			killEach(site, "-f")
			failsWith(j, "the site's MPS daemon")
		},
		"each MIG instance has a daemon": func(j *job) {
			const instance = `{"pci": "0000:01:00.0", "vendor": "nvidia", "uuid": "MIG-%s", "parent": "GPU-a"}`
			flags := withStandIn(j, fmt.Sprintf(instance+","+instance, "a", "b"), "-nl", "2", "sh", "-c", "echo $CUDA_MPS_PIPE_DIRECTORY drwx------ $CUDA_VISIBLE_DEVICES")
			j.launch(flags...).expect(0)
			var daemons []string
			for _, daemon := range mpsEvents(j, "daemon") {
				_, rest, _ := strings.Cut(daemon, " ")
				daemons = append(daemons, rest)
			}
			j.expectLines(daemons...)
		},
		"a locale gets the share that was planned": func(j *job) {
			flags := withStandIn(j, oneGPU, "-nl", "2", "--gpu-share", "split")
			planned := planOf(j.t, here.newJob(j.t).launch(append(flags, "--dry-run", "--format", "json")...).succeed())
			got := reports(j.t, j.launch(append(flags, "worker", "report")...).succeed())
			for id := range planned.Locales {
				planned.Locales[id].Host = got[id].Host // a dry run on a topology makes one up
			}
			if expectPlanned(j.t, planned, got); got[1].Env["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"] != "GPU-a=4096M" {
				j.t.Errorf("locale 1 has %v", got[1].Env)
			}
		},
	})
}
