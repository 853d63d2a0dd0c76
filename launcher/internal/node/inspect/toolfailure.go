package inspect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// errRefused marks a failure that any other tool would meet too.
var errRefused = errors.New("see sysctl kernel.yama.ptrace_scope, or a container's SYS_PTRACE")

// explainFailure says why a tool's output holds no function. It leaves the PID
// out, so that locales with one cause can share a line.
func explainFailure(tool, output string, pid int) error {
	lower := strings.ToLower(output)
	says := func(phrase string) bool { return strings.Contains(lower, phrase) }
	// After its advice on ptrace_scope, gdb may print the wrong error.
	if says("not permitted") || says("permission denied") || says("ptrace_scope") {
		return fmt.Errorf("the kernel does not let %s attach (ptrace); %w", tool, errRefused)
	}
	if len(readFrames(output)) > 0 {
		return fmt.Errorf("%s knows no function's name; build the program with -g, and do not strip it", tool)
	}
	var complaints []string
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); !isChatter(line) {
			complaints = append(complaints, strings.ReplaceAll(line, strconv.Itoa(pid), "PID"))
		}
	}
	if len(complaints) == 0 {
		return fmt.Errorf("%s ended without a stack or a reason; check that it works on that node", tool)
	}
	const shown = 2
	return fmt.Errorf("%s failed: %.160s", tool, strings.Join(complaints[max(0, len(complaints)-shown):], " "))
}

// isChatter reports whether a tool prints such a line whatever went wrong.
func isChatter(line string) bool {
	starts := []string{"[", "No stack.", "The program is not being run", "Using host libthread_db", "PID ", "TID "}
	return line == "" || slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(line, start) })
}
