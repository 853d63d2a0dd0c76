package room

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLimitsAreReadFromEitherKindOfCgroup(t *testing.T) {
	const meminfo = "MemTotal: 100 kB\nMemAvailable:   10 kB\nSwapFree: 1 kB\n"
	const node = 11 << 10
	for name, c := range map[string]struct {
		cgroup string
		files  map[string]string
		want   []int
	}{
		"no cgroups": {"", nil, []int{node}},
		"v2 under Slurm": {"0::/job/step/task\n", map[string]string{
			"job/step/task/memory.max": "max", "job/step/task/memory.current": "5",
			"job/step/memory.max": "1000", "job/step/memory.current": "700", "job/step/memory.swap.max": "0",
			"job/step/memory.stat": "file 500\nshmem 200\ninactive_file 100\nactive_file 200\n",
			"job/memory.max":       "3000", "job/memory.current": "1000", "job/memory.swap.max": "max",
		}, []int{node, 600, 2000 + 1024}},
		"v2 over its limit": {"0::/\n", map[string]string{"memory.max": "10", "memory.current": "20", "memory.swap.max": "0"}, []int{node, 0}},
		"v1 in a container that shows only the top": {"5:cpu,cpuacct:/x\n4:memory:/docker/a:b\n0::/\n", map[string]string{
			"memory/memory.limit_in_bytes": "1000", "memory/memory.usage_in_bytes": "400", "memory/memory.stat": "total_inactive_file 50\n",
			"memory/memory.memsw.limit_in_bytes": "1200", "memory/memory.memsw.usage_in_bytes": "500",
		}, []int{node, 750}},
		"v1 without swap": {"4:memory:/job\n", map[string]string{
			"memory/job/memory.limit_in_bytes": "1000", "memory/job/memory.usage_in_bytes": "400", "memory/job/memory.swappiness": "0",
			"memory/memory.limit_in_bytes": "9223372036854771712", "memory/memory.usage_in_bytes": "400",
		}, []int{node, 600}},
	} {
		root := t.TempDir()
		write := func(path, text string) {
			path = filepath.Join(root, path)
			_ = os.MkdirAll(filepath.Dir(path), 0o700)
			if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write("proc/meminfo", meminfo)
		write("proc/self/cgroup", strings.TrimSpace(c.cgroup))
		for path, text := range c.files {
			write("sys/fs/cgroup/"+path, text)
		}
		var got []int
		for _, l := range readLimits(root) {
			got = append(got, l.Free)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the limits leave %v, want %v", name, got, c.want)
		}
	}
}

func TestOnlyLocalesThatShareALimitAreAddedUp(t *testing.T) {
	under := func(node int, cgroup uint64) []byte {
		return claim{node, 60, []limit{{0, 150}, {cgroup, 100}}}.encode()
	}
	for want, claims := range map[string][][]byte{
		"":                                    {under(0, 7), under(0, 8), under(2, 7)},
		"memory cgroup of locale 1 needs 120": {under(0, 7), under(1, 7), under(1, 7)},
		"node of locale 0 needs 180":          {under(0, 7), under(0, 8), under(0, 9)},
	} {
		if err := Judge(claims); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
