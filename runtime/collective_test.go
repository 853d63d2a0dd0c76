//go:build linux

package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

func init() {
	workers["collectives"] = func(ctx context.Context, l *runtime.Locale) error {
		for _, check := range []func(context.Context, *runtime.Locale) error{barrierHolds, valuesArrive, mistakesFailEverywhere} {
			if err := check(ctx, l); err != nil {
				return err
			}
		}
		fmt.Println("passed")
		return nil
	}
	workers["barrier"] = func(ctx context.Context, l *runtime.Locale) error { return l.Barrier(ctx) }
	workers["impatient"] = func(ctx context.Context, l *runtime.Locale) error {
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		fmt.Println(errors.Is(l.Barrier(brief), context.DeadlineExceeded), l.Barrier(ctx))
		return nil
	}
	workers["traced"] = func(ctx context.Context, l *runtime.Locale) error {
		return l.CPU().Scheduler.Submit(ctx, scheduler.Task{Name: "work", Run: func(device.Stream) error { return nil }}).Wait(ctx)
	}
}

func barrierHolds(ctx context.Context, l *runtime.Locale) error {
	folder := os.Getenv("ARRIVALS")
	time.Sleep(time.Duration(l.ID) * 20 * time.Millisecond)
	if err := errors.Join(os.WriteFile(filepath.Join(folder, strconv.Itoa(l.ID)), nil, 0o600), l.Barrier(ctx)); err != nil {
		return err
	}
	if arrived, _ := os.ReadDir(folder); len(arrived) != l.NumLocales {
		return fmt.Errorf("the barrier opened with %d locales", len(arrived))
	}
	return nil
}

func valuesArrive(ctx context.Context, l *runtime.Locale) error {
	type record struct {
		Text    string
		Number  float64
		Nothing *int
	}
	root := l.NumLocales - 1
	for _, length := range []int{0, 1, 60000, 3 << 20} {
		want := record{Text: "a b=c\n\x00é" + strings.Repeat("x", length), Number: math.Inf(-1)}
		var own record
		if l.ID == root {
			own = want
		}
		if got, err := runtime.Broadcast(ctx, l, root, own); err != nil || got != want {
			return errors.Join(err, fmt.Errorf("broadcast of %d bytes changed", length))
		}
	}
	var ids []int
	var digits string
	for id := range l.NumLocales {
		ids, digits = append(ids, id), digits+strconv.Itoa(id)
	}
	gathered, gatherErr := runtime.AllGather(ctx, l, l.ID)
	sum, sumErr := runtime.AllReduce(ctx, l, l.ID+1, runtime.Sum)
	joined, joinErr := runtime.AllReduce(ctx, l, strconv.Itoa(l.ID), func(a, b string) string { return a + b })
	if !slices.Equal(gathered, ids) || sum != l.NumLocales*(l.NumLocales+1)/2 || joined != digits {
		return errors.Join(gatherErr, sumErr, joinErr, fmt.Errorf("gathered %v, sum %d, joined %q", gathered, sum, joined))
	}
	return nil
}

func mistakesFailEverywhere(ctx context.Context, l *runtime.Locale) error {
	mistakes := map[string]error{}
	_, mistakes["cannot send"] = runtime.AllGather(ctx, l, make(chan int))
	_, mistakes["root must be"] = runtime.Broadcast(ctx, l, l.NumLocales, 0)
	if l.NumLocales > 1 {
		_, mistakes["same collectives"] = runtime.Broadcast(ctx, l, (l.ID+1)%l.NumLocales, 0)
		const types = "locale 0 called AllGather of string, but locale 1 called AllGather of int"
		if l.ID == 0 {
			_, mistakes[types] = runtime.AllGather(ctx, l, "text")
		} else {
			_, mistakes[types] = runtime.AllGather(ctx, l, 1)
		}
	}
	for want, err := range mistakes {
		if err == nil || !strings.Contains(err.Error(), want) {
			return errors.Join(err, fmt.Errorf("no error with %q", want))
		}
	}
	return l.Barrier(ctx)
}

func passesCollectives(t *testing.T, locales int, launcher ...string) {
	out, err := runWorker(t, "collectives", launcher, "ARRIVALS="+t.TempDir())
	if err != nil || strings.Count(out, "passed") != locales {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestCollectivesAlone(t *testing.T) { passesCollectives(t, 1) }

func TestCollectivesUnderHydra(t *testing.T) {
	testenv.Need(t, "mpiexec.hydra")
	passesCollectives(t, 4, "mpiexec.hydra", "-n", "4")
}

func TestUnderGolaunch(t *testing.T) {
	folder := t.TempDir()
	golaunch := filepath.Join(folder, "golaunch")
	if out, err := exec.Command("go", "build", "-o", golaunch, "../cmd/golaunch").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("collectives", func(t *testing.T) { passesCollectives(t, 5, golaunch, "-q", "-nl", "5") })
	t.Run("trace", func(t *testing.T) {
		path := filepath.Join(folder, "trace.json")
		if out, err := runWorker(t, "traced", []string{golaunch, "-q", "-nl", "2", "--trace", path}); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		text, _ := os.ReadFile(path)
		if !json.Valid(text) || strings.Count(string(text), `"name":"work"`) != 2 {
			t.Errorf("the trace lacks a locale's task:\n%s", text)
		}
	})
}

func TestCollectivesWithoutALauncherSayWhy(t *testing.T) {
	const job = "GOLAUNCH_LOCALE_ID=1 GOLAUNCH_NUM_LOCALES=2 "
	expect(t, "barrier", job, "no PMI_FD")
	expect(t, "barrier", job+"PMI_FD=0 PMI_RANK=1 PMI_SIZE=2", "PMI_FD=0 is not an open pipe or socket")
	expect(t, "barrier", job+"PMI_FD=1 PMI_RANK=0 PMI_SIZE=2", "one launcher only")
}

func TestACancelledCollectiveEndsTheSession(t *testing.T) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pair[0]) // a server that never answers
	theirs := os.NewFile(uintptr(pair[1]), "pmi")
	defer theirs.Close()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), envWorker+"=impatient", "PMI_FD=3", "PMI_RANK=0", "PMI_SIZE=2")
	cmd.ExtraFiles = []*os.File{theirs}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), "true") || !strings.Contains(string(out), "out of step") {
		t.Errorf("%v\n%s", err, out)
	}
}
