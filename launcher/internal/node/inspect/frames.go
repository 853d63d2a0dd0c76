package inspect

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/base/display"
)

// Each parser here takes a tool's output, and returns the main thread's
// functions from the outermost in.

// parseNumberedFrames reads the "#1 0xADDRESS name" of eu-stack, and the
// "#1 0xADDRESS in name (arguments) at file" of gdb.
func parseNumberedFrames(output string) []string {
	var frames []string
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "#") {
			continue
		}
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name = strings.TrimSpace(name); strings.HasPrefix(name, "0x") {
			_, name, _ = strings.Cut(name, " ")
		}
		if name = functionName(strings.TrimPrefix(name, "in ")); name != "" && name != "??" {
			frames = append(frames, name)
		}
	}
	slices.Reverse(frames)
	if main := slices.Index(frames, "main"); main >= 0 {
		return frames[main:]
	}
	// A stripped program has no main, but its start-up code is still of no interest.
	return slices.DeleteFunc(frames, func(name string) bool { return name == "_start" || strings.HasPrefix(name, "__libc_start") })
}

// parseGoThreads reads the same for all threads of a Go program, whose main
// thread is nothing special. It returns a goroutine that is on one of them, if
// possible in package main.
func parseGoThreads(output string) (chosen []string) {
	inMain := func(name string) bool { return strings.HasPrefix(name, "main.") }
	// An idle thread has only C's frames, and those of Go's own runtime.
	isWork := func(name string) bool {
		return strings.Contains(name, ".") && !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "internal/") && !strings.HasPrefix(name, "os/signal.")
	}
	for _, thread := range strings.Split(output, "\n#0 ")[1:] {
		frames := parseNumberedFrames("#0 " + thread)
		if first := slices.IndexFunc(frames, isWork); first >= 0 && !slices.ContainsFunc(chosen, inMain) {
			chosen = frames[first:]
		} else if len(frames) > 0 && chosen == nil {
			chosen = []string{"(every goroutine is waiting)"}
		}
	}
	return display.Map(chosen, path.Base) // without the import paths
}

// functionName drops a symbol's version, and C++'s parameters and template
// arguments, which could fill the screen.
func functionName(symbol string) string {
	symbol = strings.NewReplacer("(anonymous namespace)::", "", "operator()", "operator").Replace(symbol)
	var name []byte
	depth := 0
	for i, c := range []byte(symbol) {
		switch {
		case c == '<':
			depth++
		case c == '>' && depth > 0:
			depth--
		case depth > 0:
		case c == '@', c == '(' && (i == 0 || symbol[i-1] != '.'): // Go's methods are pkg.(*T).Name
			return strings.TrimSpace(string(name))
		default:
			name = append(name, c)
		}
	}
	return strings.TrimSpace(string(name))
}

// parsePySpy reads py-spy's JSON. It keeps the line numbers, since they are
// all that tells two collectives in one Python function apart.
func parsePySpy(output string) []string {
	var threads []struct {
		PID    int `json:"pid"`
		TID    int `json:"os_thread_id"`
		Frames []struct {
			Name string `json:"name"`
			File string `json:"short_filename"`
			Line int    `json:"line"`
		}
	}
	if start := strings.Index(output, "[\n"); start >= 0 {
		_ = json.NewDecoder(strings.NewReader(output[start:])).Decode(&threads)
	}
	var frames []string
	for i, thread := range threads {
		// The main thread is listed last, for when its ID is not known.
		if thread.TID != thread.PID && i < len(threads)-1 {
			continue
		}
		for _, frame := range slices.Backward(thread.Frames) {
			frames = append(frames, fmt.Sprintf("%s (%s:%d)", frame.Name, frame.File, frame.Line))
		}
		break
	}
	return frames
}
