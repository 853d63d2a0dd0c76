// Command testsummary condenses `go test -json` to the failures, the skips with
// their reasons, and a count. It fails if anything failed or nothing ran and,
// under GOLAUNCH_TEST_ALL, if a test was skipped that .ci/run should have run.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

type summary struct {
	output                  map[[2]string][]string
	skips                   map[string][]string // tests by reason
	passed, failed, skipped int
}

func main() {
	s := summary{output: map[[2]string][]string{}, skips: map[string][]string{}}
	for events := json.NewDecoder(os.Stdin); ; {
		var e event
		if err := events.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			fmt.Fprintln(os.Stderr, "cannot read the output of go test -json:", err)
			os.Exit(1)
		}
		s.add(e)
	}
	for _, reason := range slices.Sorted(maps.Keys(s.skips)) {
		fmt.Printf("skipped, %s\n      %s\n", reason, strings.Join(s.skips[reason], " "))
	}
	fmt.Printf("%d passed, %d failed, %d skipped\n", s.passed, s.failed, s.skipped)
	if s.failed > 0 || s.passed == 0 {
		os.Exit(1)
	}
}

func (s *summary) add(e event) {
	key := [2]string{e.Package, e.Test}
	switch {
	case e.Action == "build-output":
		fmt.Print(e.Output)
	case e.Action == "output":
		if !strings.HasPrefix(e.Output, "=== ") && !strings.Contains(e.Output, "--- SKIP") {
			s.output[key] = append(s.output[key], e.Output)
		}
	case e.Action == "fail":
		s.failed++
		s.printFailure(key)
	case e.Action == "pass" && e.Test == "":
		fmt.Printf("ok    %s %.1fs\n", e.Package, e.Elapsed)
	case e.Action == "pass":
		s.passed++
		delete(s.output, key)
	case e.Action == "skip" && e.Test != "":
		reason := strings.Join(strings.Fields(strings.Join(s.output[key], " ")), " ")
		s.skips[reason] = append(s.skips[reason], e.Test)
		delete(s.output, key)
		if s.skipped++; os.Getenv("GOLAUNCH_TEST_ALL") != "" && !isExcused(reason) {
			s.failed++
		}
	}
}

// isExcused reports whether .ci/run accepts a skip. It has no GPU, and it runs
// the slow tests afterwards.
func isExcused(reason string) bool {
	return strings.Contains(reason, "no GPU") || strings.Contains(reason, "left to make test-all")
}

// printFailure includes, for a package, the tests that a crash left unfinished.
func (s *summary) printFailure(failed [2]string) {
	for key, lines := range s.output {
		if key == failed || failed[1] == "" && key[0] == failed[0] {
			fmt.Print(strings.Join(lines, ""))
			delete(s.output, key)
		}
	}
}
