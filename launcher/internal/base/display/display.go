// Package display writes the numbers and tables of inspections and summaries.
package display

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Bytes writes a size in binary units, as top does.
func Bytes(size int64) string {
	value, unit := float64(size)/(1<<20), "M"
	if value >= 1000 {
		value, unit = value/(1<<10), "G"
	}
	if value < 10 {
		return fmt.Sprintf("%.1f%s", value, unit)
	}
	return fmt.Sprintf("%.0f%s", value, unit)
}

// Time writes a duration with no more digits than a person wants.
func Time(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Map returns one property of each item.
func Map[T, V any](items []T, property func(T) V) []V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = property(item)
	}
	return values
}

// Range writes the lowest and highest of a property, or one value if they read alike.
func Range[T any, V cmp.Ordered](items []T, property func(T) V, format func(V) string) string {
	values := Map(items, property)
	low, high := format(slices.Min(values)), format(slices.Max(values))
	if low == high {
		return low
	}
	return low + "-" + high
}

// Median returns the middle value of a property, or the lower of the middle two.
func Median[T any, V cmp.Ordered](items []T, property func(T) V) V {
	values := Map(items, property)
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// Group gathers the items that share a key. The smallest groups come first,
// since the odd ones out are what a reader looks for.
func Group[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	position := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := position[k]; !seen {
			position[k], groups = len(groups), append(groups, nil)
		}
		groups[position[k]] = append(groups[position[k]], item)
	}
	slices.SortStableFunc(groups, func(a, b []T) int { return len(a) - len(b) })
	return groups
}

// Hosts names the first of some hosts, and counts the others.
func Hosts(hosts []string) string {
	if others := len(slices.Compact(slices.Sorted(slices.Values(hosts)))) - 1; others > 0 {
		return fmt.Sprintf("%s +%d", hosts[0], others)
	}
	return hosts[0]
}

// Printable keeps text that came from a program on one line, and free of escape codes.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Table writes rows in aligned columns.
func Table(to io.Writer, rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, strings.Join(Map(row, Printable), "\t"))
	}
	_ = columns.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(to, strings.TrimRight(line, " \n"))
	}
}

// WithoutNumbers makes the files of different locales, such as out.3, alike.
func WithoutNumbers(waitingIn string) string {
	call, path, hasPath := strings.Cut(waitingIn, "/")
	if !hasPath {
		return waitingIn
	}
	isDigit := func(r rune) bool { return '0' <= r && r <= '9' }
	return call + strings.TrimSuffix(strings.Join(strings.FieldsFunc("/"+path+"/", isDigit), "*"), "/")
}
