package meter

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestEachKillInACgroupCountsOnce(t *testing.T) {
	for _, c := range []struct{ cgroups, file string }{
		{"0::/slurm/job_1/step_0/task_0\n", "slurm/job_1/step_0/memory.events"},
		{"0::/\n", "memory.events"},
		{"5:cpu,cpuacct:/a\n4:memory:/docker/1\n0::/\n", "memory/memory.oom_control"},
	} {
		mount := t.TempDir()
		setCount := func(count string) {
			path := filepath.Join(mount, c.file)
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			if err := os.WriteFile(path, []byte("oom_kill_disable 0\noom 9\noom_kill "+count+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		setCount("3")
		var counter OOMCounter
		counter.file, counter.assigned = findKillCount(mount, c.cgroups)
		before := counter.Killed(1, time.Now())
		setCount("4")
		if first, second := counter.Killed(1, time.Now()), counter.Killed(2, time.Now()); before || !first || second {
			t.Errorf("%s: got %v, %v, %v", c.file, before, first, second)
		}
	}
}

func TestTheKernelsLogMustNameTheProcessInItsLifetime(t *testing.T) {
	record := []byte("3,812,5000000,-;Out of memory: Killed process 4711 (app) total-vm:9kB, anon-rss:8kB\n")
	if !isKillRecord(record, 4711, 4*time.Second) || isKillRecord(record, 471, 4*time.Second) || isKillRecord(record, 4711, 6*time.Second) {
		t.Error("the record is misread")
	}
}
