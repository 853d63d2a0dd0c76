package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Each parser here takes a tool's output, and returns the main thread's
// functions from the outermost in.

// printedFrame is a frame as a tool prints it. Any field may be unknown.
type printedFrame struct {
	function string
	address  uint64
	source   string // as in solver.c:12
}

// sourcePattern finds a file and a line: at the end of gdb's frame, or indented
// below eu-stack's, where a column may follow.
var sourcePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^ +|\) at )(\S.*?:\d+)(?::\d+)?\s*$`)
})

// readFrames reads the "#1 0xADDRESS name" of eu-stack, and the
// "#1 0xADDRESS in name (arguments) at file" of gdb. The innermost comes first.
func readFrames(output string) (frames []printedFrame) {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "#") {
			frames = append(frames, readFrame(line))
		}
		if match := sourcePattern().FindStringSubmatch(line); match != nil && len(frames) > 0 {
			last := &frames[len(frames)-1]
			last.source = cmp.Or(last.source, path.Base(match[1]))
		}
	}
	return frames
}

func readFrame(line string) (frame printedFrame) {
	_, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	if rest = strings.TrimSpace(rest); strings.HasPrefix(rest, "0x") {
		var address string
		address, rest, _ = strings.Cut(rest, " ")
		frame.address, _ = strconv.ParseUint(address, 0, 64)
	}
	if name := functionName(strings.TrimPrefix(rest, "in ")); name != "??" {
		frame.function = name
	}
	return frame
}

// parseNumberedFrames reads one thread's frames. Those without a name count
// toward the call site of the next that has one.
func parseNumberedFrames(output string, code codeMap) (frames []wire.Frame) {
	var site wire.CallSite
	for _, printed := range slices.Backward(readFrames(output)) {
		if printed.function != "" {
			frames = append(frames, wire.Frame{Function: printed.function, CalledFrom: site})
			site = wire.CallSite{}
		}
		// A line describes the call only if it is the last step on the way.
		site.Source = printed.source
		if address := code.locate(printed.address); address != "" {
			site.Addresses = append(site.Addresses, address)
		}
	}
	if main := slices.IndexFunc(frames, func(f wire.Frame) bool { return f.Function == "main" }); main >= 0 {
		frames[main].CalledFrom = wire.CallSite{}
		return frames[main:]
	}
	// A stripped program has no main, but its start-up code is still of no interest.
	return slices.DeleteFunc(frames, isStartUp)
}

func isStartUp(f wire.Frame) bool {
	return f.Function == "_start" || strings.HasPrefix(f.Function, "__libc_start")
}

// parseGoThreads reads the same for all threads of a Go program, whose main
// thread is nothing special. It returns a goroutine that is on one of them, if
// possible in package main.
func parseGoThreads(output string, code codeMap) (chosen []wire.Frame) {
	inMain := func(f wire.Frame) bool { return strings.HasPrefix(f.Function, "main.") }
	// An idle thread has only C's frames, and those of Go's own runtime.
	isWork := func(f wire.Frame) bool {
		name := f.Function
		return strings.Contains(name, ".") && !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "internal/") && !strings.HasPrefix(name, "os/signal.")
	}
	for _, thread := range strings.Split(output, "\n#0 ")[1:] {
		frames := parseNumberedFrames("#0 "+thread, code)
		if first := slices.IndexFunc(frames, isWork); first >= 0 && !slices.ContainsFunc(chosen, inMain) {
			chosen = frames[first:]
		} else if len(frames) > 0 && chosen == nil {
			chosen = []wire.Frame{{Function: "(every goroutine is waiting)"}}
		}
	}
	for i := range chosen {
		chosen[i].Function = path.Base(chosen[i].Function) // without the import path
	}
	return chosen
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
func parsePySpy(output string, _ codeMap) []wire.Frame {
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
	var frames []wire.Frame
	for i, thread := range threads {
		// The main thread is listed last, for when its ID is not known.
		if thread.TID != thread.PID && i < len(threads)-1 {
			continue
		}
		for _, frame := range slices.Backward(thread.Frames) {
			frames = append(frames, wire.Frame{Function: fmt.Sprintf("%s (%s:%d)", frame.Name, frame.File, frame.Line)})
		}
		break
	}
	return frames
}
