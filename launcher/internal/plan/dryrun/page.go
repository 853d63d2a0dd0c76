package dryrun

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// pageWidth is the number of columns that text aims to fit.
const pageWidth = 100

// page writes text. Errors of the bufio.Writer stick, so the caller's Flush reports them.
type page struct {
	out    *bufio.Writer
	colour bool
}

// ink is an ANSI rendition.
type ink string

const (
	bold  ink = "1"
	faint ink = "2"
)

// inkOf gives neighbouring locales different colours.
func inkOf(locale int) ink { return []ink{"36", "33", "35", "32", "34", "31"}[locale%6] }

func (p page) paint(i ink, text string) string {
	if !p.colour || text == "" {
		return text
	}
	return "\x1b[" + string(i) + "m" + text + "\x1b[0m"
}

// width counts the columns of text that paint may have coloured.
func width(text string) int {
	columns := 0
	for text != "" {
		plain, escape, _ := strings.Cut(text, "\x1b")
		columns += utf8.RuneCountInString(plain)
		_, text, _ = strings.Cut(escape, "m")
	}
	return columns
}

func (p page) line(format string, args ...any) { fmt.Fprintf(p.out, format+"\n", args...) }

// table aligns rows, and leaves out the columns that are empty in all of
// them. header may be nil. text/tabwriter would count colours as width.
func (p page) table(header []string, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	if header != nil {
		titles := make([]string, len(header))
		for i, title := range header {
			if widths[i] > 0 {
				widths[i], titles[i] = max(widths[i], len(title)), p.paint(faint, title)
			}
		}
		rows = slices.Insert(rows, 0, titles)
	}
	for _, row := range rows {
		var text strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				text.WriteString("  " + cell + strings.Repeat(" ", widths[i]-width(cell)))
			}
		}
		p.line("%s", strings.TrimRight(text.String(), " "))
	}
}

// wrap fills lines with words, under a hanging label.
func (p page) wrap(label string, words []string) {
	text := label
	for i, word := range words {
		if i > 0 && width(text)+1+width(word) > pageWidth {
			p.line("%s", text)
			text = strings.Repeat(" ", width(label))
		}
		text += " " + word
	}
	p.line("%s", text)
}

// ranges writes ascending numbers as a CPU list does.
func ranges(numbers []int) string {
	var parts []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := strconv.Itoa(numbers[first])
		if last > first {
			part += "-" + strconv.Itoa(numbers[last])
		}
		parts, first = append(parts, part), last+1
	}
	return strings.Join(parts, ",")
}

// shorten cuts a comma-separated list to about limit columns.
func shorten(list string, limit int) string {
	if len(list) <= limit {
		return list
	}
	if cut := strings.LastIndexByte(list[:limit-3], ','); cut >= 0 {
		return list[:cut+1] + "..."
	}
	return list
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
