package proc

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestEveryLimitedCgroupAboveIsFound(t *testing.T) {
	mount := t.TempDir()
	for folder, limit := range map[string]string{
		"user.slice": "4096", "user.slice/ada": "max", "user.slice/ada/job": "14", "other": "5", "pids/job": "30", "memory/job": "7",
	} {
		if err := os.MkdirAll(filepath.Join(mount, folder), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(mount, folder, "pids.max"), []byte(limit+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for cgroups, want := range map[string][]string{
		"0::/user.slice/ada/job/step\n":      {mount + "/user.slice/ada/job", mount + "/user.slice"},
		"8:pids:/job\n4:memory:/job\n0::/\n": {mount + "/pids/job"},
		"":                                   nil,
	} {
		if got := findLimitedCgroups(mount, cgroups); !slices.Equal(got, want) {
			t.Errorf("in %q, found %q, want %q", cgroups, got, want)
		}
	}
}
