package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// recoveries is run in every bed.
var recoveries = map[string]func(j *job){
	"buried last lines are repeated": func(j *job) {
		j.shell(`after() { until [ -e $D/$1 ]; do sleep 0.02; done; }
			case $ID in 1) seq 30 >&2; after noise; exit 3;; 2) after 30; echo noise >&2;; esac; exec sleep 600`).start()
		for _, word := range []string{"30", "noise"} {
			j.until("stderr has "+word, func() bool { return strings.Contains(j.stderr.String(), word) })
			j.file(word, "")
		}
		j.wait()
		expectMatch(j.t, j.stderr.String(), `exited with code 3\nThe end of locale 1's stderr:\n  \| 11\n(  \| \d+\n){18}  \| 30\n`)
	},
	"last lines that are in sight are not": func(j *job) {
		j.shell(`all; [ $ID = 1 ] || exec sleep 600; echo boom >&2; exit 3`).wait()
		expectMatch(j.t, j.stderr.String(), `^boom\n.*exited with code 3\n$`)
	},
	"torch's error file is shown": func(j *job) {
		j.shell(`all; [ $ID = 1 ] || exec sleep 600
			printf %s '{"message": {"message": "E", "extraInfo": {"py_callstack": "Traceback\n  in f\nValueError\n"}}}' > $TORCHELASTIC_ERROR_FILE; exit 1`, "--torch").wait()
		expectMatch(j.t, j.stderr.String(), `exited with code 1\n.*torch's error file:\n  \| Traceback\n  \|   in f\n  \| ValueError\n$`)
	},
	"an earlier exception follows its victim's": func(j *job) {
		j.shell(`raise() { printf '{"message": {"message": "%s"}}' $1 > $TORCHELASTIC_ERROR_FILE; }
			[ $ID = 3 ] && raise cause && trap '' TERM; all; [ $ID = 0 ] || exec sleep 600; sleep 0.1; raise victim; exit 1`, "--torch", "--grace", "0.5").wait()
		expectMatch(j.t, j.stderr.String(), `locale 0 (?s:.*)\nLocale 3 had failed first.*\n  \| cause\n$`)
	},
	"no process meets the next attempt": func(j *job) {
		// Each locale leaves a daemon that ignores TERM and holds a lock.
		j.shell(`flock -n $D/lock.$ID true || echo $ID met a survivor
			setsid flock $D/lock.$ID sh -c "trap '' TERM; : > $D/up.$GOLAUNCH_ATTEMPT.$ID; exec sleep 600" &
			for i in 0 1 2 3; do until [ -e $D/up.$GOLAUNCH_ATTEMPT.$i ]; do sleep 0.02; done; done
			[ $GOLAUNCH_ATTEMPT = 2 ] && echo $ID $GOLAUNCH_CPUS $PPID | cmp - $D/first.$ID && echo $ID done && exit 0
			[ $GOLAUNCH_ATTEMPT = 0 ] && echo $ID $GOLAUNCH_CPUS $PPID > $D/first.$ID
			all; [ $ID = 3 ] && exit 5; sleep 600`, "--max-restarts", "3", "--grace", "0.2", "--summary-file", "summary.json")
		j.succeed()
		j.expectLines("0 done", "1 done", "2 done", "3 done")
		if got := j.summary(); got.Attempts != 3 || got.ExitCode != 0 || len(j.processes()) > 0 {
			j.t.Errorf("the summary is %+v, and %v are left", got, j.processes())
		}
	},
	"the PMI store starts empty": func(j *job) {
		j.shell(`ask() { echo "$*" >&3; read answer <&3; }; ask cmd=init pmi_version=1 pmi_subversion=1
			ask cmd=get_my_kvsname; store=${answer##*kvsname=}; store=${store%% *}
			ask cmd=put kvsname=$store key=k$GOLAUNCH_ATTEMPT.$ID value=v; ask cmd=barrier_in
			[ $GOLAUNCH_ATTEMPT = 0 ] && exit 1
			for key in k0.0 k1.0; do ask cmd=get kvsname=$store key=$key; case $answer in *rc=0*) echo $key;; esac; done
			ask cmd=finalize`, "--max-restarts", "1").succeed()
		j.expectLines("k1.0", "k1.0", "k1.0", "k1.0")
	},
	"the last attempt gives the code, and files grow": func(j *job) {
		j.shell(`[ $ID = 0 ] || exec sleep 600; printf $GOLAUNCH_ATTEMPT; exit $((10 + GOLAUNCH_ATTEMPT))`, "--max-restarts", "2", "--output-dir", "logs", "--tee")
		if code, file := j.wait(), must(os.ReadFile(j.dir+"/logs/locale-0.out"))(j.t); code != 12 || string(file) != "012" || j.stdout.String() != "0\n1\n2\n" {
			j.t.Errorf("exit code %d, file %q, stdout %q", code, file, &j.stdout)
		}
	},
	"a hang restarts": func(j *job) {
		j.shell(`[ $GOLAUNCH_ATTEMPT = 0 ] && exec sleep 600; true`, "--max-restarts", "5", "--hang-timeout", "0.5").succeed()
		expectMatch(j.t, j.stderr.String(), `no locale has written anything.*\nLOCALES`)
	},
	"an emptied TMPDIR is made again": func(j *job) {
		check(j.t, os.Mkdir(j.dir+"/tmp", 0o777))
		j.shell(`[ $GOLAUNCH_ATTEMPT = 1 ] && : > $TORCHELASTIC_ERROR_FILE && echo ran && exit
			all; [ $ID = 0 ] || exec sleep 600; rm -r $D/tmp/*; exit 1`, "--torch", "--max-restarts", "1", "--env", "TMPDIR="+j.dir+"/tmp").succeed()
		j.expectLines("ran", "ran", "ran", "ran")
	},
	"a deleted program is named": func(j *job) {
		j.file("program", "#!/bin/sh\n: > ready.$GOLAUNCH_LOCALE_ID; until [ -e ready.0 -a -e ready.1 ]; do sleep 0.02; done; rm -f program; exit 1\n")
		if code := j.launch("-q", "-nl", "2", "--max-restarts", "1", "./program").wait(); code != 127 {
			j.t.Errorf("exit code %d", code)
		}
		expectMatch(j.t, j.stderr.String(), `program" has been deleted or moved since the job began`)
	},
	"a deleted directory is named": func(j *job) {
		check(j.t, os.Mkdir(j.dir+"/work", 0o777))
		if code := j.shell(`all; [ $ID = 0 ] || exec sleep 600; rmdir $D/work; exit 1`, "--max-restarts", "1", "--chdir", "work").wait(); code != 125 {
			j.t.Errorf("exit code %d", code)
		}
		expectMatch(j.t, j.stderr.String(), `cannot enter the directory ".*/work": no such file`)
	},
	"127 does not restart": func(j *job) {
		j.shell(`[ $ID = 0 ] || exec sleep 600; echo ran; exit 127`, "--max-restarts", "2").expect(127, "code 127").expectLines("ran")
	},
	"a signal does not restart": func(j *job) {
		j.shell(`echo ran; `+idle, "--max-restarts", "2").running().signal(launcherRole, syscall.SIGTERM).expect(143, "SIGTERM").expectLines("ran", "ran", "ran", "ran")
	},
	"a slow reader is no hang": func(j *job) {
		reader := j.shell(`ready; [ $ID != 0 ] || seq 1000000`, "--hang-timeout", "2").stall()
		j.running()
		count := j.bed.newJob(j.t).command("sh", "-c", "sleep 3; head -n 1000000 | tail -n 1")
		count.cmd.Stdin = reader
		if got := count.succeed(); got != "1000000\n" {
			j.t.Errorf("the last line is %q", got)
		}
		j.expect(0)
	},
}

func TestRecovery(t *testing.T) {
	inEveryBed(t, func(t *testing.T, b bed) { runTable(t, b, recoveries) })
}

func TestOpenMPISurvivesTwoCrashes(t *testing.T) {
	program := compile(t, "mpicc.openmpi", "crash_twice")
	inEveryBed(t, func(t *testing.T, b bed) {
		if b.name != here.name {
			b = withOwnSharedMemory(t, b)
		}
		j := b.newJob(t).launch("-nl", "4", "--max-restarts", "2", program)
		j.succeed()
		var want []string
		for rank := range 4 {
			want = append(want, fmt.Sprintf("rank %d of 4: the attempts add up to 8", rank))
		}
		if j.expectLines(want...); !strings.Contains(j.stderr.String(), "restart 2 of 2") || len(j.processes()) > 0 {
			t.Errorf("%v are left; stderr: %s", j.processes(), &j.stderr)
		}
	})
}

func TestAnMPIJobRestartsAfterItEmptiesTMPDIR(t *testing.T) {
	forEachMPI(t, func(t *testing.T, _ mpi, program string) {
		j := onLoopback.withVariables("TMPDIR=" + openDir(t)).newJob(t)
		j.shell(`[ $GOLAUNCH_ATTEMPT = 1 ] && exec `+program+`; `+program+` >/dev/null; all; [ $ID = 0 ] || exec sleep 600; rm -rf "${TMPDIR:?}"/*; exit 1`, "--max-restarts", "1")
		if got := j.succeed(); strings.Count(got, "sum 10") != 4 {
			t.Errorf("the second attempt printed %q", got)
		}
	})
}
