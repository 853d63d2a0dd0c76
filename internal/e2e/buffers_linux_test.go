package e2e

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// These run on the GPU where there is one.
func TestDeviceBuffers(t *testing.T) {
	t.Parallel()
	program := openDir(t) + "/buffers"
	build := exec.Command("go", "build", "-o", program, "./internal/e2e/buffers")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, locales := range []int{1, 3} {
		here.newJob(t).launch("-q", "-nl", strconv.Itoa(locales), program).expect(0).expectLines(slices.Repeat([]string{"ok"}, locales)...)
	}
	t.Run("on two nodes", func(t *testing.T) {
		ucxSettings(t, "lo") // only to skip without it
		overSSH(newCluster(t), "n[1-2]").newJob(t).launch("-q", "-nl", "3", "--env", "UCX_TLS=tcp", program).expect(0).expectLines("ok", "ok", "ok")
	})
}

func TestTheBufferBenchmarkRuns(t *testing.T) {
	if out := here.newJob(t).command(bin+"/golaunch-bench", "buffers", "--mib", "1").succeed(); strings.Count(out, "GB/s") != 4 {
		t.Errorf("got %s", out)
	}
}
