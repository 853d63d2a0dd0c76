package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// HostRun is Count names whose number rises from First. With no Digits, it is
// the one name Prefix.
type HostRun struct {
	Prefix, Suffix       string
	First, Digits, Count int
}

// packHosts keeps names that count up, as a cluster's do, as one run.
func packHosts(names []string) []HostRun {
	var runs []HostRun
	for _, name := range names {
		if last := len(runs) - 1; last >= 0 && runs[last].Digits > 0 && runs[last].name(runs[last].Count) == name {
			runs[last].Count++
		} else {
			runs = append(runs, runFrom(name))
		}
	}
	return runs
}

// runFrom takes a name's last number for the one that counts.
func runFrom(name string) HostRun {
	const digits, maxDigits = "0123456789", 9
	end := strings.LastIndexAny(name, digits) + 1
	start := len(strings.TrimRight(name[:end], digits))
	first, err := strconv.Atoi(name[start:end])
	if err != nil || end-start > maxDigits {
		return HostRun{Prefix: name, Count: 1}
	}
	return HostRun{Prefix: name[:start], Suffix: name[end:], First: first, Digits: end - start, Count: 1}
}

func (r HostRun) name(offset int) string {
	if r.Digits == 0 {
		return r.Prefix
	}
	return fmt.Sprintf("%s%0*d%s", r.Prefix, r.Digits, r.First+offset, r.Suffix)
}

func unpackHosts(runs []HostRun) []string {
	var names []string
	for _, run := range runs {
		for offset := range run.Count {
			names = append(names, run.name(offset))
		}
	}
	return names
}

func hostRun(c *codec, r *HostRun) {
	text(c, &r.Prefix)
	text(c, &r.Suffix)
	number(c, &r.First)
	number(c, &r.Digits)
	number(c, &r.Count)
}
