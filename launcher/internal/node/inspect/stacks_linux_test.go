package inspect

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/launcher/internal/base/procfs"
)

func TestAToolThatHangsIsEndedAndItsTargetResumed(t *testing.T) {
	target := exec.Command("sleep", "100")
	if err := target.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = target.Process.Kill(), target.Wait() }()
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/eu-stack", []byte("#!/bin/sh\nkill -STOP $6; sleep 100\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	env := environ.List{"PATH=" + dir + ":" + os.Getenv("PATH")}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	stacks := TakeStacks(ctx, []Sighting{{Worker: target.Process.Pid}}, env)
	if state := procfs.ReadStat(target.Process.Pid).State; !strings.Contains(stacks[0].Problem, "eu-stack ran out of time") || state == 'T' {
		t.Errorf("got %+v, and the target is in state %c", stacks, state)
	}
}
