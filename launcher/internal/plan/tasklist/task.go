// Package tasklist reads the file of --tasks, in which each line is a task, and
// turns a task into the arguments that run it.
package tasklist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/partition"
)

const (
	shell       = "/bin/sh"
	placeholder = "{}"
	localesFlag = "-nl"
	blanks      = " \t\f\v"
	// maxArgument is the longest argument that Linux passes to a program.
	maxArgument = 128<<10 - 1
)

// Task is one line of the list.
type Task struct {
	ID         int    // counts tasks from 0
	LineNumber int    // counts all lines from 1
	Text       string // the line without its ending; shortened if it is too long to run
	Locales    int    // the K of a leading -nl K, else 0
	Problem    string // why the task cannot run, and the way out; empty if it can
}

// Command is PROGRAM and its arguments. An empty one gives each line to /bin/sh.
type Command []string

// For returns the arguments that run a task, starting with the program.
func (c Command) For(t Task) []string {
	if c.isShell() {
		_, script, _ := cutLocales(t.Text)
		// Without the --, a line that starts with - or + would be an option of the shell.
		return []string{shell, "-c", "--", script}
	}
	if !slices.ContainsFunc(c, hasPlaceholder) {
		return append(slices.Clip(c), t.Text)
	}
	arguments := make([]string, len(c))
	for i, argument := range c {
		arguments[i] = strings.ReplaceAll(argument, placeholder, t.Text)
	}
	return arguments
}

// Common returns arguments whose program a node can look up before any task is known.
func (c Command) Common() []string {
	if c.isShell() || hasPlaceholder(c[0]) {
		return []string{shell}
	}
	return slices.Clone(c)
}

func (c Command) isShell() bool { return len(c) == 0 }

func hasPlaceholder(argument string) bool { return strings.Contains(argument, placeholder) }

// longestArgument returns the size of the longest argument that holds a line of that length.
func (c Command) longestArgument(length int) int {
	longest := length
	for _, argument := range c {
		if count := strings.Count(argument, placeholder); count > 0 {
			longest = max(longest, len(argument)+count*(length-len(placeholder)))
		}
	}
	return longest
}

// cutLocales splits a leading -nl K or -nl=K from a line for the shell.
func cutLocales(line string) (locales int, script, problem string) {
	rest, found := strings.CutPrefix(strings.TrimLeft(line, blanks), localesFlag)
	if !found {
		return 0, line, ""
	}
	count := strings.TrimLeft(strings.TrimPrefix(rest, "="), blanks)
	if end := strings.IndexAny(count, blanks); end >= 0 {
		count, script = count[:end], strings.TrimLeft(count[end:], blanks)
	}
	locales, err := strconv.Atoi(count)
	switch {
	case err != nil || locales < 1 || locales > partition.MaxLocales:
		return 0, line, fmt.Sprintf("its -nl needs a number of partitions from 1 to %d, not %.40q; write a line such as -nl 4 ./solver", partition.MaxLocales, count)
	case script == "" || script[0] == '#':
		return 0, line, fmt.Sprintf("no command follows its -nl %d; put the command on the same line", locales)
	}
	return locales, script, ""
}
