package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// printPlace is a rank that prints its number and node, under either launcher.
const printPlace = `sh -c 'echo ${GOLAUNCH_LOCALE_ID:-$SLURM_PROCID} $SLURMD_NODENAME'`

// hostsByRank turns what printPlace printed into "n1 n1 n2".
func hostsByRank(t *testing.T, text string) string {
	hosts := make([]string, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		var rank int
		var host string
		if _, err := fmt.Sscan(line, &rank, &host); err != nil || rank >= len(hosts) {
			t.Fatalf("the ranks printed %q", text)
		}
		hosts[rank] = host
	}
	return strings.Join(hosts, " ")
}

func (j *job) read(name string) string { return string(must(os.ReadFile(j.dir + "/" + name))(j.t)) }

func TestLocalesRunWhereSrunPutsTasks(t *testing.T) {
	head := newCluster(t, "NODE_CPUS=Sockets=2 CoresPerSocket=2 ThreadsPerCore=1")
	for _, options := range []string{
		"-N2", "-n6", "-N3 -n4", "-N4 -n10", "-n5 -c2", "-N3 -n7 --exclusive", "-N3 -n7 --overcommit",
		"-N3 -n4 -m cyclic", "-N3 -n10 -m cyclic", "-N3 -n8 --exclusive -m cyclic:block", "-N2 -n5 -m block:cyclic", "-N2 -n6 -O -m cyclic",
		"-N3 -n7 -m plane=2", "-N2 -n7 --exclusive -m plane=3", "-N3 -n5 --exclusive -m block,Pack", "-N3 -n5 --exclusive -m block,NoPack",
		"-N2 --ntasks-per-node=3", "-N2 --ntasks-per-node=2 -c2 -m cyclic", "-N2 -n3 --ntasks-per-node=2", "-N3 -n4 --ntasks-per-node=3",
		"-N2 --ntasks-per-socket=1", "-N2 --ntasks-per-core=1 --exclusive", "--gpus=3 --ntasks-per-gpu=1", "--gpus=3 --gpus-per-task=1",
		"-N2 --gres=gpu:2 --ntasks-per-gpu=2", "-n5 -w n2,n4", "-n4 -m arbitrary", "-N2 -n3 : -N1 -n2",
	} {
		t.Run(options, func(t *testing.T) {
			j := head.newJob(t)
			if strings.Contains(options, "arbitrary") {
				j.bed.env = append(slices.Clip(j.bed.env), "SLURM_HOSTFILE="+j.file("hosts", "n3\nn1*2\nn2\n"))
			}
			// Unbound, because the nodes have fewer CPUs than they claim.
			script := j.file("script", "#!/bin/sh\nsrun --cpu-bind=none "+printPlace+" > $D/srun && golaunch "+printPlace+" > $D/ours\n")
			j.batch(append(strings.Fields(options), script)...)
			if got, want := hostsByRank(t, j.read("ours")), hostsByRank(t, j.read("srun")); got != want || want == "" {
				t.Errorf("golaunch ran on %s, and srun on %s", got, want)
			}
		})
	}
}

func TestUnevenSlurmJobs(t *testing.T) {
	head := newCluster(t)
	for _, c := range []struct{ salloc, command, want, warning string }{
		{"-N3 -n4", "golaunch", "n1:0 n1:1 n2:0 n3:0", ""},
		{"-N3 -n4", "golaunch -nl 4", "n1:0 n1:1 n2:0 n3:0", ""},
		{"-N3 -n4", "golaunch -nl slots --order cyclic", "n1:0 n2:0 n3:0 n1:1", ""},
		{"-N3 -n4 -m cyclic", "golaunch", "n1:0 n2:0 n3:0 n1:1", ""},
		{"-N3 -n4 -m cyclic", "golaunch --order block", "n1:0 n1:1 n2:0 n3:0", ""},
		{"-N2 -n3 --exclusive", "golaunch", "n1:0 n1:1 n2:0-1", ""},
		{"-N3 -n4", "srun --cpu-bind=none golaunch --wrap", "n1:0 n1:1 n2:0 n3:0", ""},
		{"-N1 -n1 : -N2 -n4", "golaunch", ":0", "leaving n["},
	} {
		t.Run(c.salloc+" "+c.command, func(t *testing.T) {
			j := head.newJob(t).command(strings.Fields("salloc -Q " + c.salloc + " " + c.command + " worker brief-report")...)
			got := reports(t, j.succeed())
			if !strings.HasSuffix(places(got), c.want) || len(got) != strings.Count(c.want, ":") {
				t.Errorf("placed at %s, want %s", places(got), c.want)
			}
			if stderr := j.stderr.String(); strings.Contains(stderr, "golaunch") != (c.warning != "") || !strings.Contains(stderr, c.warning) {
				t.Errorf("stderr is %q; want %q", stderr, c.warning)
			}
			head.untilNodesAreFree(t)
		})
	}
}

func TestSrunMayNotRepeatALaunch(t *testing.T) {
	in := inAllocation(t, newCluster(t), "-N2", "-n4")
	j := in.newJob(t).command("srun", "golaunch", "echo", "started")
	if code, stderr := j.wait(), j.stderr.String(); code != 2 || j.stdout.String() != "" || !strings.Contains(stderr, "drop srun, or add --wrap") {
		t.Errorf("exit code %d, stdout %q: %s", code, &j.stdout, stderr)
	}
	for command, want := range map[string]int{
		"srun golaunch --launcher local":     4,
		"srun -N1 -n1 golaunch -nl 2x1":      2,
		"golaunch -nl 2 golaunch --hosts n3": 2,
	} {
		if out := in.newJob(t).command(strings.Fields(command + " echo started")...).succeed(); strings.Count(out, "started") != want {
			t.Errorf("%s printed %q", command, out)
		}
	}

	in.newJob(t).command("srun", "-N1", "-n1", "-w", "n2", "golaunch", "-q", "hostname").expect(0).expectLines("n2")

	// A job that a task submits has that task's variables, but is no task.
	j = in.newJob(t)
	submit := `[ $SLURM_PROCID != 0 ] || sbatch --wait -Q -N1 -n2 -o $D/out --wrap "golaunch echo started"`
	if j.command("srun", "-N1", "-n2", "sh", "-c", submit).succeed(); j.read("out") != "started\nstarted\n" {
		t.Errorf("a job submitted by a task printed %q", j.read("out"))
	}
}

func TestRequestsForPartOfASlurmJobsGPUs(t *testing.T) {
	head := newCluster(t)
	in := inAllocation(t, head, "-N2", "--gres=gpu:2")
	visible := []string{"sh", "-c", "echo $CUDA_VISIBLE_DEVICES"}
	in.newJob(t).launch(append([]string{"--env", "CUDA_VISIBLE_DEVICES=1"}, visible...)...).expect(0).expectLines("1", "1")
	in.newJob(t).command(append([]string{"env", "CUDA_VISIBLE_DEVICES=1", "golaunch"}, visible...)...).expect(0).expectLines("1", "1")
	in.newJob(t).launch(append([]string{"--gpus-per-locale", "0"}, visible...)...).expect(0).expectLines("", "")
	in.newJob(t).launch("--system-launcher-flags", "--gres=gpu:1 --time=1", "sh", "-c",
		"echo $CUDA_VISIBLE_DEVICES $(squeue -h -s $SLURM_JOB_ID.$SLURM_STEP_ID -o %l)").expect(0).expectLines("0 1:00", "0 1:00")

	// The warning must be there exactly when a GPU is left out, which depends on Slurm's release.
	j := head.newJob(t)
	out := j.batch("-N2", "--gpus=3", "--wrap", `golaunch sh -c 'echo $CUDA_VISIBLE_DEVICES'`)
	if gpus := strings.Count(out, ",") + 2; (gpus < 3) != strings.Contains(j.read("err"), "GPUs may be unused") {
		t.Errorf("the locales see %q, and stderr is %q", out, j.read("err"))
	}
}
