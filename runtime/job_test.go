package runtime_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/internal/inprocess"
)

type program = func(context.Context, *runtime.Locale) error

// placements lists the node of each locale.
var placements = [][]int{{0}, {0, 0, 0}, {0, 1}, {0, 1, 2, 0, 1}}

// runOn runs a program in this process, on a fabric whose faults follow from a seed.
func runOn(t *testing.T, nodes []int, seed uint64, f program) {
	t.Helper()
	for _, err := range newJob(nodes, seed).Run(t.Context(), f) {
		t.Errorf("on nodes %v with seed %d: %v", nodes, seed, err)
	}
}

func newJob(nodes []int, seed uint64) *inprocess.Job {
	return inprocess.New(nodes, inprocess.Faults{Seed: seed, MaxDelay: 200 * time.Microsecond, Choppy: true})
}

func runEverywhere(t *testing.T, f program) {
	t.Helper()
	for seed, nodes := range placements {
		runOn(t, nodes, uint64(seed), f)
	}
}

// must, ok and assert end a locale with a panic, which fails the test.
func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func assert(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}

func errorOf[T any](_ T, err error) error { return err }

func assertError(err error, phrases ...string) {
	for _, phrase := range phrases {
		assert(err != nil && strings.Contains(err.Error(), phrase), "got the error %v, want one with %q", err, phrase)
	}
}

// stderrOf returns what the process prints there during f.
func stderrOf(t *testing.T, f func()) string {
	file, original := must(os.Create(t.TempDir()+"/stderr")), os.Stderr
	defer file.Close()
	defer func() { os.Stderr = original }()
	os.Stderr = file
	f()
	must(file.Seek(0, io.SeekStart))
	return string(must(io.ReadAll(file)))
}
