package report

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxEnvironments is how many locales' variables the text shows.
const maxEnvironments = 8

// environment prints the first locales' variables, those they share only once.
func (p page) environment(j Job) {
	var each [][]string
	for node, n := range j.Plan.Nodes {
		for local := range min(len(n.Partitions), maxEnvironments-len(each)) {
			each = append(each, settings(j.Env(node, local), j.unset(node, local)))
		}
	}
	common := slices.Clone(each[0])
	for _, words := range each[1:] {
		common = slices.DeleteFunc(common, func(word string) bool { return !slices.Contains(words, word) })
	}

	title := p.paint(bold, "environment")
	if j.Plan.Locales > len(each) {
		title += " of the first " + counted(len(each), "locale") + "; --format json lists them all"
	}
	p.line("\n%s", title)
	if len(common) > 0 {
		p.wrap("  all:", common)
	}
	for id, words := range each {
		if words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(common, word) }); len(words) > 0 {
			p.wrap("    "+p.paint(inkOf(id), strconv.Itoa(id))+":", words)
		}
	}
}

func settings(env map[string]string, unset []string) []string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, quoteIfOdd(name)+"="+quoteIfOdd(env[name]))
	}
	for _, name := range unset {
		words = append(words, "(unset "+quoteIfOdd(name)+")")
	}
	return words
}

// quoteIfOdd shows where a value ends, and keeps its control characters off the terminal.
func quoteIfOdd(text string) string {
	if quoted := strconv.Quote(text); len(quoted) != len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}
