package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/topology"
)

// TestBindingOnTwoSockets boots a kernel with 2 sockets, 4 NUMA nodes and SMT.
func TestBindingOnTwoSockets(t *testing.T) {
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
		{"-nl 2 --smt off", []string{"0,2,4,6", "8,10,12,14"}},
		{"-nl 1x2core --smt split", []string{"0", "8"}},
		{"-nl 2 --cores-per-locale 3 --smt split", []string{"0-2", "8-10"}},
		{"-nl 4 --reserve-cores 4 --mem-bind", []string{"2-3", "6-7", "10-11", "14-15"}},
	}
	var commands string
	for _, c := range cases {
		commands += fmt.Sprintf("/golaunch -q %s --dry-run --format json\n/golaunch -q %[1]s /init report\n", c.flags)
	}
	outputs := bootGuest(t, commands, nil)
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

func TestClaimsAndADomainWithoutMemoryInAGuest(t *testing.T) {
	// The outer job only starts the inner ones at once.
	outputs := bootGuest(t, `/golaunch -nl 1xnuma --mem-bind /init report
/golaunch -nl 4 --oversubscribe /golaunch -q -nl 1x1numa /init meet 4
/golaunch -nl 8 --oversubscribe /golaunch -q --cores-per-locale 1 --smt off /init meet 8
`, []int{3})
	if len(outputs) != 3 {
		t.Fatalf("the guest ran %d commands of 3", len(outputs))
	}
	var memory []string
	for _, r := range reports(t, outputs[0]) {
		memory = append(memory, fmt.Sprint(r.CPUs, " ", r.Policy, " ", r.PagesOn))
	}
	if want := []string{"0-3 bind:0 [0]", "4-7 bind:1 [1]", "8-11 bind:2 [2]", "12-15 bind:0 [0]"}; !slices.Equal(memory, want) {
		t.Errorf("CPUs, policy and pages are %q, want %q", memory, want)
	}
	for i, want := range []string{"0-3 12-15 4-7 8-11", "0 10 12 14 2 4 6 8"} {
		var cpus []string
		for _, r := range reports(t, outputs[i+1]) {
			cpus = append(cpus, r.CPUs)
		}
		if slices.Sort(cpus); strings.Join(cpus, " ") != want {
			t.Errorf("jobs side by side ran on %q, want %s", cpus, want)
		}
	}
}

// bootGuest returns what each command printed. The domains in withoutMemory
// have none, and are nearest to domain 0.
func bootGuest(t *testing.T, commands string, withoutMemory []int) (outputs []string) {
	testenv.Need(t, "qemu-system-x86_64", "cpio")
	kernel := os.Getenv("GOLAUNCH_TEST_KERNEL")
	if kernel == "" || runtime.GOARCH != "amd64" {
		testenv.Missing(t, "an amd64 machine, and a kernel image named by GOLAUNCH_TEST_KERNEL")
	}
	t.Parallel()
	j := here.newJob(t)
	j.file("commands", commands)
	check(t, os.Link(bin+"/worker", j.dir+"/init"))
	j.command("sh", "-c", `printf 'init\ngolaunch\ncommands\n' | cpio --quiet -o -H newc > initrd`).succeed()
	qemu := []string{
		"qemu-system-x86_64", "-nic", "none", "-cpu", "Nehalem", "-smp", "16,sockets=2,cores=4,threads=2", "-m", fmt.Sprint(256*(4-len(withoutMemory)), "M"),
		"-nographic", "-no-reboot", "-kernel", kernel, "-initrd", "initrd", "-append", "console=ttyS0 loglevel=0 panic=-1",
	}
	for node := range 4 {
		domain := fmt.Sprintf("node,nodeid=%d,cpus=%d-%d", node, 4*node, 4*node+3)
		if !slices.Contains(withoutMemory, node) {
			qemu, domain = append(qemu, "-object", fmt.Sprintf("memory-backend-ram,id=m%d,size=256M", node)), fmt.Sprint(domain, ",memdev=m", node)
		}
		qemu = append(qemu, "-numa", domain)
	}
	for from := range 4 {
		for to := from + 1; to < 4; to++ {
			distance := 20
			if from == 0 && slices.Contains(withoutMemory, to) {
				distance = 12
			}
			qemu = append(qemu, "-numa", fmt.Sprintf("dist,src=%d,dst=%d,val=%d", from, to, distance))
		}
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
