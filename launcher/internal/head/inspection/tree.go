package inspection

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/base/display"
)

// These keep the tree of any number of locales on one screen.
const (
	maxBranchLines = 24
	maxForks       = 6 // branches shown below one function
	maxChain       = 9 // functions shown of a stretch without a fork
	maxProblems    = 3
	pageWidth      = 100
)

// writeStacks merges the stacks into a tree, and says why any are missing.
func (r *Report) writeStacks(to io.Writer) {
	var taken, missing []Locale
	for _, l := range r.Locales {
		if len(l.Stack) > 0 {
			l.Stack = endAtMPI(l.Stack)
			taken = append(taken, l)
		}
		if l.StackProblem != "" {
			missing = append(missing, l)
		}
	}
	writeBranches(to, taken, 0, "", maxBranchLines)
	problems := display.Group(missing, func(l Locale) string { return l.StackProblem })
	for _, group := range problems[max(0, len(problems)-maxProblems):] {
		lack := "No stack"
		if len(group[0].Stack) > 0 {
			lack = "Only the interpreter's stack"
		}
		fmt.Fprintf(to, "%s of %s: %s\n", lack, nameOf(group), display.Printable(group[0].StackProblem))
	}
	if len(problems) > maxProblems {
		fmt.Fprintf(to, "No stack of %s, for other reasons.\n", nameOf(slices.Concat(problems[:len(problems)-maxProblems]...)))
	}
	if len(taken)+len(missing) > 0 {
		fmt.Fprintln(to)
	}
}

// endAtMPI leaves out the inside of an MPI call. Ranks that wait in the same
// one spin, so each would be caught at a different place.
func endAtMPI(stack []string) []string {
	for i, name := range stack {
		// PMPI_Barrier is the profiling name of MPI_Barrier.
		if plain := strings.TrimLeft(name, "Pp"); strings.HasPrefix(plain, "MPI_") || strings.HasPrefix(plain, "mpi_") && strings.HasSuffix(plain, "_") {
			return append(stack[:i:i], plain)
		}
	}
	return stack
}

// writeBranches writes, in about the given number of lines, how locales go on
// whose stacks agree above depth.
func writeBranches(to io.Writer, locales []Locale, depth int, indent string, lines int) {
	branches := display.Group(locales, func(l Locale) call { return callAt(l, depth) })
	shown := min(len(branches), maxForks, max(lines-1, 2))
	for i, branch := range branches {
		if i < shown-1 || i == len(branches)-1 {
			writeBranch(to, branch, siteNote(branches, i, depth), depth, indent, lines/shown)
		} else if i == shown-1 {
			omitted := branches[i : len(branches)-1]
			fmt.Fprintf(to, "%s%s: in %d other places\n", indent, nameOf(slices.Concat(omitted...)), len(omitted))
		}
	}
}

// writeBranch puts the note after the branch's first function.
func writeBranch(to io.Writer, branch []Locale, note string, depth int, indent string, lines int) {
	first, end := branch[0], depth
	forks := func() bool {
		return slices.ContainsFunc(branch, func(l Locale) bool { return callAt(l, end) != callAt(first, end) })
	}
	for end < len(first.Stack) && !forks() {
		end++
	}
	chain := slices.Clone(first.Stack[depth:end])
	switch {
	case len(chain) == 0:
		chain = []string{"(in that function itself)"}
	case len(chain) > maxChain:
		chain = slices.Replace(chain, maxChain/2, len(chain)-maxChain/2, "...")
	}
	chain[0] += note
	const linesForAFork = 3
	if forks() && lines < linesForAFork {
		chain = append(chain, "...")
	}
	writeChain(to, indent+nameOf(branch)+":", indent+"    ", chain)
	if forks() && lines >= linesForAFork {
		writeBranches(to, branch, end, indent+"  ", lines-1)
	}
}

func writeChain(to io.Writer, line, continuation string, chain []string) {
	for i, name := range chain {
		if name = display.Printable(name); i == 0 {
			line += " " + name
		} else if len(line)+len(name)+len(" > ") <= pageWidth {
			line += " > " + name
		} else {
			fmt.Fprintln(to, line)
			line = continuation + "> " + name
		}
	}
	fmt.Fprintln(to, line)
}
