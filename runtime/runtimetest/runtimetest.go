// Package runtimetest runs a job of several locales within a test's own process, so
// that a program can be tested with plain go test -race and no launcher.
package runtimetest

import (
	"context"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/internal/inprocess"
)

// Run calls f on each of some locales at once, and returns when all have returned
// and closed. An error or panic fails the test, and ends the others' contexts.
//
// Each node has two locales, so that both ways between locales are used. One that
// has returned goes on serving calls, as under [runtime.Main], until the others
// have too or can only be waiting for it. Unlike real locales, these share the
// program's global variables.
func Run(t testing.TB, locales int, f func(context.Context, *runtime.Locale) error) {
	t.Helper()
	if locales < 1 {
		t.Fatalf("runtimetest.Run was asked for %d locales; give 1 or more", locales)
	}
	nodes := make([]int, locales)
	for id := range nodes {
		nodes[id] = id / 2
	}
	for _, err := range inprocess.New(nodes, inprocess.Faults{}).Run(t.Context(), f) {
		t.Error(err)
	}
}
