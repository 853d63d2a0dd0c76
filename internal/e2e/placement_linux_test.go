package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/topology"
)

func TestLocalesGetWhatTheDryRunShows(t *testing.T) {
	for _, placement := range []string{"-nl 1", "-nl 2 --gpu-queues 2", "-nl 1xcore", "-nl 3 --oversubscribe"} {
		flags := slices.Clip(strings.Fields(placement))
		p := planOf(t, here.newJob(t).launch(append(flags, "--dry-run", "--format", "json")...).succeed())
		j := here.newJob(t).launch(append(flags, "-v", "worker", "report")...)
		j.cmd.Env = append(j.cmd.Env, "LD_BIND_NOW=1")
		expectPlanned(t, p, reports(t, j.succeed()))
		for id, locale := range p.Locales {
			if !regexp.MustCompile(fmt.Sprintf(`locale %d on .* cpus="?%s"? `, id, locale.CPUs)).MatchString(j.stderr.String()) {
				t.Errorf("-v does not report locale %d on CPUs %s: %s", id, locale.CPUs, &j.stderr)
			}
		}
	}
}

func TestTheLaunchersAffinityIsTheLimit(t *testing.T) {
	testenv.Need(t, "taskset")
	cpus := must(topology.AllowedCPUs())(t).List()
	last := fmt.Sprint(cpus[len(cpus)-1])
	for _, r := range reports(t, here.newJob(t).command("taskset", "-c", last, "golaunch", "-nl", "2", "worker", "report").succeed()) {
		if r.CPUs != last || r.Env["GOLAUNCH_OVERSUBSCRIBED"] != "1" {
			t.Errorf("locale %d has CPUs %s, and oversubscribed is %s", r.ID, r.CPUs, r.Env["GOLAUNCH_OVERSUBSCRIBED"])
		}
	}
}

func TestAThousandLocalesUnderTheUsualLimit(t *testing.T) {
	var limit syscall.Rlimit
	if check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)); limit.Max < 4096 {
		testenv.Missing(t, "a hard limit of 4096 descriptors")
	}
	// The barrier keeps all of them alive at once.
	j := here.newJob(t).command("sh", "-c", `ulimit -Sn 1024; exec golaunch -q -nl 1000 sh -c 'echo cmd=barrier_in >&3; read reply <&3; ulimit -Sn'`)
	j.expect(0).expectLines(slices.Repeat([]string{"1024"}, 1000)...)
}

func TestLocalesGetInheritedDescriptorsAndNoneOfOurs(t *testing.T) {
	open := func(launcher string) []string {
		out := here.newJob(t).command("sh", "-c", "exec "+launcher+" ls -m /proc/self/fd 3</dev/null 9</dev/null").succeed()
		return slices.Compact(strings.Split(strings.TrimSpace(out), "\n"))
	}
	want := open("")
	for _, count := range []string{"1", "100"} {
		if got := open("golaunch -q -nl " + count); !slices.Equal(got, want) {
			t.Errorf("%s locales have descriptors %q, want %q", count, got, want)
		}
	}
}

// TestBindingOnTwoSockets boots a kernel with 2 sockets, 4 NUMA nodes and SMT.
func TestBindingOnTwoSockets(t *testing.T) {
	testenv.Need(t, "qemu-system-x86_64", "cpio")
	kernel := os.Getenv("GOLAUNCH_TEST_KERNEL")
	if kernel == "" || runtime.GOARCH != "amd64" {
		testenv.Missing(t, "an amd64 machine, and a kernel image named by GOLAUNCH_TEST_KERNEL")
	}
	t.Parallel()
	cases := []struct {
		flags string
		cpus  []string
	}{
		{"-nl 2", []string{"0-7", "8-15"}},
		{"-nl 1x2socket --mem-bind", []string{"0-7", "8-15"}},
		{"-nl 1xnuma --mem-bind", []string{"0-3", "4-7", "8-11", "12-15"}},
		{"-nl 3", []string{"0-3", "4-7", "8-11"}},
		{"-nl 8 --mem-bind", []string{"0-1", "2-3", "4-5", "6-7", "8-9", "10-11", "12-13", "14-15"}},
		{"-nl 2 --oversubscribe", []string{"0-15", "0-15"}},
	}
	var commands string
	for _, c := range cases {
		commands += fmt.Sprintf("/golaunch -q %s --dry-run --format json\n/golaunch -q %[1]s /init report\n", c.flags)
	}
	outputs := bootGuest(t, kernel, commands)
	if len(outputs) != 2*len(cases) {
		t.Fatalf("the guest ran %d commands of %d", len(outputs), 2*len(cases))
	}
	for i, c := range cases {
		p, got := planOf(t, outputs[2*i]), reports(t, outputs[2*i+1])
		expectPlanned(t, p, got)
		for id, r := range got {
			policy := "default"
			if strings.Contains(c.flags, "--mem-bind") {
				policy = "bind:" + topology.NewCPUSet(p.Locales[id].NUMA...).String()
			}
			near := len(r.PagesOn) > 0 && topology.NewCPUSet(r.PagesOn...).SubsetOf(topology.NewCPUSet(p.Locales[id].NUMA...))
			if len(got) != len(c.cpus) || r.CPUs != c.cpus[id] || r.Policy != policy || !near {
				t.Errorf("%s: locale %d has CPUs %s, policy %s and pages on %v; want %v, %s and %v", c.flags, id, r.CPUs, r.Policy, r.PagesOn, c.cpus, policy, p.Locales[id].NUMA)
			}
		}
	}
}

// bootGuest returns what each command printed.
func bootGuest(t *testing.T, kernel, commands string) (outputs []string) {
	j := here.newJob(t)
	j.file("commands", commands)
	check(t, os.Link(bin+"/worker", j.dir+"/init"))
	j.command("sh", "-c", `printf 'init\ngolaunch\ncommands\n' | cpio --quiet -o -H newc > initrd`).succeed()
	qemu := []string{
		"qemu-system-x86_64", "-nic", "none", "-cpu", "Nehalem", "-smp", "16,sockets=2,cores=4,threads=2", "-m", "1G",
		"-nographic", "-no-reboot", "-kernel", kernel, "-initrd", "initrd", "-append", "console=ttyS0 loglevel=0 panic=-1",
	}
	for node := range 4 {
		qemu = append(qemu, "-object", fmt.Sprintf("memory-backend-ram,id=m%d,size=256M", node),
			"-numa", fmt.Sprintf("node,nodeid=%d,memdev=m%[1]d,cpus=%d-%d", node, 4*node, 4*node+3))
	}
	j.patience = 4 * patience // without KVM, on a busy machine
	console := j.command(qemu...).succeed()
	for _, match := range regexp.MustCompile(`(?s)<<<(.*?)>>>error: (\S*)`).FindAllStringSubmatch(console, -1) {
		if outputs = append(outputs, match[1]); match[2] != "<nil>" {
			t.Fatalf("a command failed in the guest:\n%s", console)
		}
	}
	return outputs
}
